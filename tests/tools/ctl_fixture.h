// Runs the built rr-ctl against an agent, the ways that people do.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "tests/system/broker_test.h"

namespace rr::testing {

using ::testing::ContainsRegex;

MATCHER_P(Prints, matcher, "") {
  return arg.status == 0 && ::testing::ExplainMatchResult(matcher, arg.out, result_listener);
}

MATCHER_P2(Exits, status, text, "") {
  return arg.status == status && (arg.out + arg.err).find(text) != std::string::npos;
}

inline void PrintTo(const Outcome& outcome, std::ostream* out) {
  *out << "status " << outcome.status << "\n" << outcome.out.substr(0, 2000) << outcome.err;
}

// "1\n2\n" and so on.
inline std::string Numbers(int last) {
  std::string lines;
  for (int i = 1; i <= last; ++i) lines += std::to_string(i) + '\n';
  return lines;
}

// `Base` has the agent.
template <class Base>
class WithCtl : public Base {
 protected:
  // A shell line, with rr-ctl and rr-dump on its path. $Q is the test's queue, $D a directory.
  std::vector<std::string> Shell(const std::string& line) const {
    return {"env",
            "PATH=" + BuiltProgram("") + ":/usr/bin:/bin",
            "SHELL=/bin/sh",
            "RR_SOCKET=" + this->agent_.socket(),
            "Q=" + this->queue_,
            "D=" + dir_.path(),
            "sh",
            "-c",
            line};
  }
  Outcome Ctl(const std::string& line, const std::string& input = "") const {
    return RunProgram(Shell("exec rr-ctl " + line), input);
  }
  Outcome CtlOnTerminal(const std::string& line, const std::string& typed = "") const {
    return RunProgram(Shell(fmt::format("exec script -qec \"rr-ctl {}\" /dev/null", line)), typed);
  }
  Outcome Dump(const std::string& line) const {
    return RunProgram(
        Shell(fmt::format("rr-dump --data_dir={} {}", this->agent_.data_dir(), line)));
  }
  api::OutboxStatus Outbox() const { return this->agent_.Status().outbox(); }
  api::InboxStatus Inbox() const { return this->agent_.Status().inbox(); }

  TempDir dir_;
};

class NoBroker : public ::testing::Test {
 protected:
  AgentProcess agent_;
  const std::string queue_ = "q";
};

class OfflineTest : public WithCtl<NoBroker> {};

class OnlineTest : public WithCtl<BrokerTest> {
 protected:
  // Returns once the messages are in the inbox of the application "app".
  void FillInbox(const std::vector<PlainMessage>& messages, const std::string& settings = "") {
    Amqp().DeclareQueue(queue_);
    Amqp().Publish(queue_, messages);
    ASSERT_THAT(Ctl("subscribe $Q --application=app " + settings), Prints(""));
    ASSERT_TRUE(WaitUntil([&] {
      const api::InboxStatus inbox = Inbox();
      return inbox.ready() + inbox.held() == messages.size();
    }));
  }
};

}  // namespace rr::testing
