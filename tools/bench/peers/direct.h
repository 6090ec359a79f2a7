// A program that talks to the broker itself, and keeps nothing. Any failure ends the program.
#pragma once

#include <cstdint>
#include <string>

#include "tests/support/plain_amqp.h"
#include "tools/bench/load.h"

namespace rr::bench {

// Persistent, mandatory and confirmed. Give it 4,096 in flight, as the agent has.
class DirectPublisher final : public Committer, private testing::PlainAmqp {
 public:
  // Headers cost the broker time, and each of the agent's messages has two at least.
  enum class Headers : uint8_t { kNone, kAgents };

  DirectPublisher(uint16_t port, std::string queue, Headers headers = Headers::kNone);
  absl::Status Send(const Work& work) override;
  absl::Status AwaitReply() override;

 private:
  const std::string queue_;
  const Headers headers_;
  uint64_t sent_ = 0;
  uint64_t confirmed_ = 0;
  uint64_t answered_ = 0;
};

// With a prefetch of 1,024, acking in hundreds.
class DirectConsumer : private testing::PlainAmqp {
 public:
  DirectConsumer(uint16_t port, const std::string& queue);
  // Waits for the next message.
  void Take();

 private:
  uint64_t taken_ = 0;
};

}  // namespace rr::bench
