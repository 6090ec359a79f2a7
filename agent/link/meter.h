#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "base/units.h"

namespace rr {

// Counts the bytes of all connections, and paces what they send. Any thread may read the counts.
class Meter {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Meter(uint64_t max_send_rate) : rate_(max_send_rate) {}

  // Small enough under a cap that bytes keep flowing, and neither end takes the link for dead.
  size_t largest_write() const {
    return rate_ == 0 ? 256 * kKiB : std::clamp<uint64_t>(rate_ / 10, 1, 256 * kKiB);
  }

  // Returns when the connection may write again.
  Clock::time_point CountSent(size_t bytes) {
    sent_ += bytes;
    if (rate_ == 0) return {};
    free_at_ =
        std::max(free_at_, Clock::now()) + std::chrono::microseconds(1'000'000 * bytes / rate_);
    return free_at_;
  }
  void CountReceived(size_t bytes) { received_ += bytes; }

  uint64_t sent() const { return sent_; }
  uint64_t received() const { return received_; }

 private:
  const uint64_t rate_;
  Clock::time_point free_at_;
  std::atomic<uint64_t> sent_ = 0;
  std::atomic<uint64_t> received_ = 0;
};

}  // namespace rr
