#include "tests/support/agent_process.h"

#include <glog/logging.h>

#include <csignal>
#include <utility>

#include "tests/support/wait.h"

namespace rr::testing {

AgentProcess::AgentProcess(std::vector<std::string> flags, std::vector<std::string> environment)
    : flags_(std::move(flags)), environment_(std::move(environment)) {
  Start();
}

void AgentProcess::Start() {
  std::vector<std::string> command = {"env", "--unset=RR_BROKER"};
  command.insert(command.end(), environment_.begin(), environment_.end());
  command.insert(command.end(),
                 {BuiltProgram("rr-agent"), "--data_dir=" + data_dir(), "--socket=" + socket()});
  command.insert(command.end(), flags_.begin(), flags_.end());
  process_.reset();
  Process& process = process_.emplace(command);
  const bool settled =
      WaitUntil([&] { return process.Wait(0s) || Client::Connect(socket(), "probe").ok(); });
  CHECK(settled && !process.Wait(0s)) << "the agent did not start:\n" << process.err();
}

void AgentProcess::Crash() {
  process().Signal(SIGKILL);
  CHECK_EQ(process().Wait(10s).value_or(-1), 128 + SIGKILL) << process().err();
}

std::optional<int> AgentProcess::Stop() {
  process().Signal(SIGTERM);
  return process().Wait(5s);
}

Client AgentProcess::Connect(const std::string& application) const {
  absl::StatusOr<Client> client = Client::Connect(socket(), application, /*patience=*/0s);
  CHECK(client.ok()) << client.status() << "\n" << process_->err();
  return *std::move(client);
}

api::StatusReply AgentProcess::Status() const { return Connect().Status().value(); }

bool AgentProcess::WaitForLink(api::LinkStatus::State state) const {
  return WaitUntil([&] { return Status().link().state() == state; });
}

bool AgentProcess::WaitForConsumer() const {
  return WaitUntil([&] {
    return Status().inbox().subscriptions(0).state() == api::SubscriptionStatus::CONSUMING;
  });
}

bool AgentProcess::WaitForEmptyOutbox() const {
  return WaitUntil([&] { return Status().outbox().pending() == 0; }, 60s);
}

Outcome AgentProcess::Dump(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {BuiltProgram("rr-dump"), "--data_dir=" + data_dir()});
  return RunProgram(arguments);
}

}  // namespace rr::testing
