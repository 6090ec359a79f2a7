// Two banks on two agents pay each other through link cuts and crashes. Then the books are audited.
#include <fmt/core.h>

#include <csignal>
#include <functional>
#include <map>

#include "base/program.h"
#include "base/status.h"
#include "tests/support/agent_process.h"
#include "tests/support/broker.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/wait.h"

namespace rr::testing {
namespace {

// The last two are as in tools/examples/bank.cc.
constexpr int kTransfers = 5000;
constexpr int kAccounts = 10;
constexpr int64_t kOpeningMoney = int64_t{1'000'000} * kAccounts;

// A bank, its agent, and its own link to the broker.
class Gateway {
 public:
  Gateway(const Broker& broker, std::string name, std::string peer)
      : link(broker.port()),
        agent({"--broker=" + BrokerUrlFor(link.port()), "--heartbeat=1s",
               "--max_reconnect_delay=500ms"}),
        name_(std::move(name)),
        peer_(std::move(peer)) {
    StartBank();
  }

  void CrashAgent() {
    agent.Crash();
    agent.Start();
  }

  void CrashBank() {
    bank_->Signal(SIGKILL);
    StartBank();
  }

  int Sent() const {
    const api::GetReply sent = agent.Connect(name_).Get("sent").value();
    return sent.found() ? std::stoi(Bytes(sent.value())) : 0;
  }

  uint64_t Received() const {
    const api::InboxStatus inbox = agent.Status().inbox();
    return inbox.subscriptions().empty() ? 0 : inbox.subscriptions(0).consumed();
  }

  std::string Columns() const {
    const api::StatusReply status = agent.Status();
    return fmt::format("{:>5} {:<5}{:>7} {:>8}", Sent(),
                       api::LinkStatus::State_Name(status.link().state()),
                       status.outbox().pending(), Received());
  }

  // Returns the money in its accounts.
  absl::StatusOr<int64_t> Audit() const {
    Client client = agent.Connect(name_);
    // A key's version is its commit's, so versions tell the order in which credits took effect.
    std::map<int, uint64_t> last_version;
    for (int number = 0; number < kTransfers; ++number) {
      const api::GetReply credit = client.Get(fmt::format("received/{}", number)).value();
      if (Bytes(credit.value()) != "1") {
        return Failure("{} applied transfer {} \"{}\" times", name_, number, Bytes(credit.value()));
      }
      if (std::exchange(last_version[number % kAccounts], credit.version()) > credit.version()) {
        return Failure("{} applied transfer {} out of order", name_, number);
      }
    }
    int64_t money = 0;
    for (int number = 0; number < kAccounts; ++number) {
      money += std::stoll(Bytes(client.Get(fmt::format("account/{}", number)).value().value()));
    }
    if (const Outcome verdict = agent.Dump({"verify"}); verdict.status != 0) {
      return Failure("{}", verdict.out);
    }
    fmt::print("{} applied all {} transfers once and in order, and dropped {} duplicates.\n", name_,
               kTransfers, agent.Status().inbox().subscriptions(0).duplicates());
    return money;
  }

  FaultProxy link;
  AgentProcess agent;

 private:
  void StartBank() {
    bank_.emplace(std::vector<std::string>{BuiltProgram("rr-bank"), agent.socket(), name_, peer_,
                                           std::to_string(kTransfers)});
  }

  const std::string name_;
  const std::string peer_;
  std::optional<Process> bank_;
};

absl::Status RunDemo() {
  fmt::print("Starting a private RabbitMQ, and two banks with an agent each...\n\n");
  Broker broker;
  Gateway a(broker, "bank-a", "bank-b");
  Gateway b(broker, "bank-b", "bank-a");
  const auto show = [&](std::string_view event) {
    fmt::print("{}   {}   {}\n", a.Columns(), b.Columns(), event);
    static_cast<void>(std::fflush(stdout));
  };

  const std::vector<std::pair<std::string_view, std::function<void()>>> script = {
      {"", [] {}},
      {"A's link is cut", [&] { a.link.Cut(); }},
      {"kill -9 A's agent", [&] { a.CrashAgent(); }},
      {"A's link is back", [&] { a.link.Restore(); }},
      {"kill -9 bank B", [&] { b.CrashBank(); }},
      {"B's link swallows confirms", [&] { b.link.Swallow(FaultProxy::kFromBroker); }},
      {"kill -9 B's agent", [&] { b.CrashAgent(); }},
      {"A's link swallows publishes", [&] { a.link.Swallow(FaultProxy::kToBroker); }},
      {"kill -9 bank A", [&] { a.CrashBank(); }},
      {"kill -9 the broker", [&] { broker.Kill(); }},
      {"the broker is restarted", [&] { broker.Start(); }}};
  fmt::print("{0:-^27}   {1:-^27}\n{2}   {2}\n", " bank A ", " bank B ",
             " SENT LINK BACKLOG RECEIVED");
  int mark = 0;
  for (const auto& [event, action] : script) {
    mark += kTransfers / static_cast<int>(script.size() + 1);
    if (!WaitUntil([&] { return a.Sent() >= mark; }, 60s)) return Failure("bank A has stopped");
    show(event);
    action();
  }
  const bool drained =
      WaitUntil([&] { return a.Received() + b.Received() >= 2 * kTransfers; }, 90s) &&
      a.agent.WaitForEmptyOutbox() && b.agent.WaitForEmptyOutbox();
  show("drained\n");
  if (!drained) return Failure("the backlog did not drain");

  int64_t money = 0;
  for (const Gateway* gateway : {&a, &b}) {
    const absl::StatusOr<int64_t> own = gateway->Audit();
    RR_RETURN_IF_ERROR(own.status());
    money += *own;
  }
  if (money != 2 * kOpeningMoney) return Failure("the banks now hold {}", money);
  fmt::print("The banks hold {} between them, as at the start. Nothing is missing.\n", money);
  return absl::OkStatus();
}

}  // namespace
}  // namespace rr::testing

int main(int argc, char** argv) {
  rr::StartProgram({"rr-demo", "Runs the demo against a private RabbitMQ.\n", __FILE__}, argc,
                   argv);
  return rr::ExitStatus(rr::testing::RunDemo());
}
