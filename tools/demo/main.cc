// Commits transfers through link cuts and crashes, then checks them at the broker.
#include <fmt/core.h>

#include <atomic>
#include <map>
#include <set>
#include <thread>

#include "base/program.h"
#include "base/status.h"
#include "tests/support/agent_process.h"
#include "tests/support/broker.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/plain_amqp.h"
#include "tests/support/wait.h"

namespace rr::testing {
namespace {

constexpr int kTransfers = 10'000;
constexpr int kAccounts = 20;

std::string AccountOf(int transfer) { return fmt::format("account/{}", transfer % kAccounts); }

// A commit that gets no answer is repeated, and its idempotency key makes that safe.
void MakeTransfers(const std::string& socket, std::atomic<int>& done) {
  absl::StatusOr<Client> agent = Client::Connect(socket, "bank-a");
  for (int transfer = 0; transfer < kTransfers; done = ++transfer) {
    const std::string number = std::to_string(transfer);
    const Transaction transaction = Transaction()
                                        .IdempotencyKey(number)
                                        .Add(AccountOf(transfer), -1)
                                        .Send("bank", "transfer", number, AccountOf(transfer));
    while (!agent.ok() || !agent->Commit(transaction).ok()) {
      std::this_thread::sleep_for(20ms);
      agent = Client::Connect(socket, "bank-a");
    }
    std::this_thread::sleep_for(1ms);
  }
}

void Show(const AgentProcess& agent, int done, std::string_view event) {
  const api::StatusReply status = agent.Status();
  const uint64_t backlog = status.outbox().pending();
  fmt::print("{:>9}  {:<5} {:>7}  {:<32}{}\n", done,
             api::LinkStatus::State_Name(status.link().state()), backlog,
             std::string(std::min<uint64_t>((backlog + 99) / 100, 31), '#'), event);
  static_cast<void>(std::fflush(stdout));
}

absl::Status Audit(const AgentProcess& agent, const std::vector<PlainMessage>& arrivals) {
  std::set<std::string> ids;
  std::map<std::string, int> latest;
  for (const PlainMessage& message : arrivals) {
    if (!ids.insert(message.id).second) continue;
    const int transfer = std::stoi(message.body);
    int& last =
        latest.try_emplace(AccountOf(transfer), transfer % kAccounts - kAccounts).first->second;
    if (transfer != last + kAccounts) return Failure("transfer {} came after {}", transfer, last);
    last = transfer;
  }
  int debited = 0;
  const api::ScanReply accounts = agent.Connect("bank-a").Scan({}).value();
  for (const auto& account : accounts.entries()) debited -= std::stoi(Bytes(account.value()));

  fmt::print(
      "\nDebited {} transfers. The broker has {}, each account's in order, and {} resent\n"
      "copies that carry the same ids.\n",
      debited, ids.size(), arrivals.size() - ids.size());
  if (debited != kTransfers || ids.size() != kTransfers) return Failure("transfers are missing");
  fmt::print("Nothing is missing.\n");
  return absl::OkStatus();
}

absl::Status RunDemo() {
  fmt::print("Starting a private RabbitMQ and an agent...\n\n");
  const Broker broker;
  FaultProxy link(broker.port());
  AgentProcess agent({"--broker=" + BrokerUrlFor(link.port()), "--max_reconnect_delay=500ms"});
  api::Declare declare;
  declare.add_exchanges()->set_name("bank");
  declare.add_queues()->set_name("transfers");
  api::Declare::Binding& binding = *declare.add_bindings();
  binding.set_queue("transfers");
  binding.set_exchange("bank");
  binding.set_routing_key("transfer");
  RR_RETURN_IF_ERROR(agent.Connect().Declare(declare));

  const auto crash = [&] { agent.Crash(), agent.Start(); };
  const std::map<int, std::pair<std::string_view, std::function<void()>>> script = {
      {1500, {"the link is cut", [&] { link.Cut(); }}},
      {3000, {"kill -9, and a restart", crash}},
      {4500, {"the link is back", [&] { link.Restore(); }}},
      {6500, {"the link swallows confirms", [&] { link.Swallow(FaultProxy::kFromBroker); }}},
      {8000, {"kill -9, and a restart", crash}}};

  fmt::print("TRANSFERS  LINK  BACKLOG\n");
  std::atomic<int> done = 0;
  const std::jthread bank(MakeTransfers, agent.socket(), std::ref(done));
  for (int mark = 500; mark <= kTransfers; mark += 500) {
    while (done < mark) std::this_thread::sleep_for(5ms);
    const auto step = script.find(mark);
    Show(agent, mark, step == script.end() ? "" : step->second.first);
    if (step != script.end()) step->second.second();
  }
  if (!agent.WaitForEmptyOutbox()) return Failure("the backlog did not drain");
  Show(agent, done, "drained");
  return Audit(agent, PlainAmqp(broker.port()).Drain("transfers"));
}

}  // namespace
}  // namespace rr::testing

int main(int argc, char** argv) {
  rr::StartProgram({"rr-demo", "Runs the demo against a private RabbitMQ.\n", __FILE__}, argc,
                   argv);
  return rr::ExitStatus(rr::testing::RunDemo());
}
