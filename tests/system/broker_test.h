// A fixture with a real agent and a real broker, and a fault proxy between them.
#pragma once

#include <optional>
#include <string>

#include "tests/support/agent_process.h"
#include "tests/support/broker.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/matchers.h"
#include "tests/support/plain_amqp.h"
#include "tests/support/wait.h"

namespace rr::testing {

// Started by the first test that needs it, and shared by the rest.
inline Broker& SharedBroker() {
  static Broker broker("max_message_size = 7000000\n");
  return broker;
}

// A name that no other test uses at the broker.
inline std::string UniqueName() {
  static int count = 0;
  return ::testing::UnitTest::GetInstance()->current_test_info()->name() + std::to_string(++count);
}

class BrokerTest : public ::testing::Test {
 protected:
  void TearDown() override {
    const Outcome verdict = agent_.Dump({"verify"});
    EXPECT_EQ(verdict.status, 0) << verdict.out << verdict.err;
    if (HasFailure()) std::cerr << agent_.process().err();
  }

  std::vector<std::string> LinkFlags() const {
    return {"--broker=" + BrokerUrlFor(link_.port()), "--heartbeat=1s",
            "--max_reconnect_delay=200ms"};
  }

  // Returns the message's id.
  std::string Send(const std::string& body, const std::string& group = "") {
    return agent_.Connect()
        .Commit(Transaction().Send("", queue_, body, group))
        .value()
        .message_ids(0);
  }

  static std::vector<std::string> Bodies(const std::vector<PlainMessage>& messages) {
    std::vector<std::string> bodies;
    bodies.reserve(messages.size());
    for (const PlainMessage& message : messages) bodies.push_back(message.body);
    return bodies;
  }

  PlainAmqp Amqp() const { return PlainAmqp(broker_.port()); }

  Broker& broker_ = SharedBroker();
  FaultProxy link_{broker_.port()};
  AgentProcess agent_{LinkFlags()};
  const std::string queue_ = UniqueName();
};

}  // namespace rr::testing
