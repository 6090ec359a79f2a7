// How many deliveries the broker may have on their way to one consumer.
//
// Each lost connection counts against the delivery limit of all of them, and the broker cannot
// limit them in bytes. So the number starts small, and grows only on a link that earns it.
#pragma once

#include <algorithm>
#include <chrono>

#include "agent/core/turn.h"

namespace rr {

class Prefetch {
 public:
  static constexpr size_t kMaxMessages = 1024;
  static constexpr size_t kMaxBytes = 4 * kMiB;

  uint16_t wanted() const { return wanted_; }

  void Measure(Stamp now, size_t bytes, uint64_t quota) {
    if (now > sample_start_ + kSampleTime) sample_messages_ = 0;
    if (sample_messages_++ == 0) {
      sample_start_ = now;
      sample_bytes_ = 0;
    }
    sample_bytes_ += bytes + 1;
    if (sample_messages_ < kSampleWindows * wanted_) return;
    const size_t that_fit =
        std::min<uint64_t>(kMaxBytes, quota / 4) * sample_messages_ / sample_bytes_;
    const size_t earned = std::min({size_t{8} * wanted_, kMaxMessages, that_fit});
    // A change costs a pause, so it has to be worth it.
    if (earned >= size_t{2} * wanted_) wanted_ = earned;
    sample_messages_ = 0;
  }

  void OnLinkDown() { wanted_ = std::min(wanted_, kFirst); }
  void OnOverflow() { wanted_ = 1; }

 private:
  static constexpr uint16_t kFirst = 16;
  // It grows if this many times as much comes within the sample's time.
  static constexpr size_t kSampleWindows = 4;
  static constexpr Duration kSampleTime = std::chrono::seconds(3);

  uint16_t wanted_ = kFirst;
  Stamp sample_start_;
  size_t sample_messages_ = 0;
  size_t sample_bytes_ = 0;
};

}  // namespace rr
