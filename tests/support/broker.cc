#include "tests/support/broker.h"

#include <glog/logging.h>

#include "tests/support/loopback.h"
#include "tests/support/wait.h"

namespace rr::testing {

Broker::Broker(const std::string& settings, const std::string& plugin, const Broker* sibling)
    : ports_{FreePort(), FreePort(), FreePort()} {
  WriteFile(dir_ / "extra.conf", settings);
  WriteFile(dir_ / "plugins", "[" + plugin + "].");
  if (sibling != nullptr) {
    // Nodes find each other through one port mapper, and trust each other by their cookie.
    ports_[1] = sibling->ports_[1];
    std::filesystem::copy_file(sibling->dir_ / ".erlang.cookie", dir_ / ".erlang.cookie");
  }
  Start();
}

void Broker::Start() {
  std::vector<std::string> command = {SourceFile("tools/private-broker"), "run", dir_.path()};
  for (const uint16_t port : ports_) command.push_back(std::to_string(port));
  Process& process = process_.emplace(command);
  const bool settled =
      WaitUntil([&] { return process.Wait(0s) || ConnectToLoopback(port()); }, 120s);
  CHECK(settled && !process.Wait(0s)) << "RabbitMQ did not start:\n"
                                      << process.out() << process.err();
}

std::string Broker::Control(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {SourceFile("tools/private-broker"), "ctl", dir_.path()});
  const Outcome outcome = RunProgram(arguments);
  CHECK_EQ(outcome.status, 0) << outcome.out << outcome.err;
  return outcome.out;
}

std::string BrokerUrlFor(uint16_t port, const std::string& credentials) {
  return "amqp://" + credentials + "@127.0.0.1:" + std::to_string(port);
}

}  // namespace rr::testing
