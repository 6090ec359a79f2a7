// An agent under default settings, a real broker, and a fault proxy between them.
#pragma once

#include <functional>

#include "tests/support/core_harness.h"
#include "tests/support/noise.h"
#include "tests/system/broker_test.h"

namespace rr::testing {

// Many to a commit. Returns how many were committed before any refusal.
inline int CommitMany(const AgentProcess& agent, int count,
                      const std::function<void(int, api::Message&)>& fill) {
  Client client = agent.Connect();
  for (int done = 0; done < count;) {
    api::Commit commit;
    for (size_t bytes = 0; bytes < kMiB / 8 && done + commit.messages_size() < count;) {
      const int number = done + commit.messages_size();
      api::Message& message = *commit.add_messages();
      fill(number, message);
      bytes += message.ByteSizeLong() + 100;
    }
    if (!client.Commit(commit).ok()) return done;
    done += commit.messages_size();
  }
  return count;
}

class FieldTest : public BrokerTest {
 protected:
  void SetUp() override {
    Amqp().DeclareQueue(queue_);
    Restart();
  }

  void Restart(std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), "--broker=" + BrokerUrlFor(link_.port()));
    agent_.flags() = std::move(flags);
    agent_.Start();
  }

  int SendMany(int count, size_t bytes, const std::string& group = "") {
    const std::string noise = Noise(bytes + kMiB);
    return CommitMany(agent_, count, [&](int number, api::Message& message) {
      message.set_routing_key(queue_);
      message.set_group(group);
      message.mutable_body()->set_bytes(noise.substr(number * bytes % kMiB, bytes));
    });
  }

  bool WaitForError(const std::string& text) {
    return WaitUntil(
        [&] { return agent_.Status().link().last_error().find(text) != std::string::npos; });
  }

  uint64_t MemoryBytes() { return agent_.process().Statistic("status", "VmRSS:") * kKiB; }
};

}  // namespace rr::testing
