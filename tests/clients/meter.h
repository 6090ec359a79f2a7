// Runs programs, and the meter example in any of its languages.
#pragma once

#include <string>
#include <vector>

#include "tests/system/broker_test.h"

namespace rr::testing {

using Command = std::vector<std::string>;

// Debian's, for which its pip and mypy are installed.
inline constexpr const char* kPython = "/usr/bin/python3";

// Runs a command that must succeed, and returns what it printed.
inline std::string Output(const Command& command) {
  Process process(command);
  EXPECT_EQ(process.Wait(5min), 0) << ::testing::PrintToString(command) << "\n"
                                   << process.out() << process.err();
  return process.out();
}

// Python, with the module from the source tree.
inline Command PythonCommand(const Command& arguments) {
  Command command = {"env", "PYTHONPATH=" + SourceFile("agent/client/python"), kPython, "-B"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

inline std::string BrokerFlag() { return "--broker=" + BrokerUrlFor(SharedBroker().port()); }

// The agent must be new to the meter's application.
inline void ExpectMeterWorks(Command meter, const std::string& language,
                             const std::string& socket) {
  meter.insert(meter.end(), {socket, "21.5", "say \"hi\" \\ $HOME", "温度 22°"});
  const Outcome outcome = RunProgram(meter);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "received 21.5\nreceived say \"hi\" \\ $HOME\nreceived 温度 22°\n");

  Client agent = Client::Connect(socket, "meter-" + language).value();
  EXPECT_EQ(Bytes(agent.Get("sent").value().value()), "3");
  EXPECT_EQ(Bytes(agent.Get("received").value().value()), "3");
  EXPECT_EQ(Bytes(agent.Get("latest").value().value()), "温度 22°");
  EXPECT_EQ(agent.Status().value().inbox().subscriptions(0).consumed(), 3);
  EXPECT_TRUE(WaitUntil([&] { return agent.Status().value().outbox().confirmed() == 3; }));
  // What the broker has yet to hear acked would reach the next test's agent.
  PlainAmqp(SharedBroker().port()).DeleteQueue("readings." + language);
}

}  // namespace rr::testing
