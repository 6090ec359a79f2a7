// How many bytes may be unconfirmed: as many as were confirmed in the last two round trips and a
// bit.
//
// While that is less than the link holds, it more than doubles with each round trip. Once the link
// is full it stays put, with about one round trip of queue, so an urgent message never waits long.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <optional>

#include "agent/core/turn.h"

namespace rr {

class Pace {
 public:
  static constexpr size_t kMinBytes = 8 * kKiB;
  static constexpr size_t kMaxBytes = 4 * kMiB;

  size_t Limit(Stamp now) {
    const Stamp horizon = now - 2 * round_trip_.value_or(Duration::zero()) - kAllowance;
    for (; !confirms_.empty() && confirms_.front().at < horizon; confirms_.pop_front()) {
      bytes_ -= confirms_.front().bytes;
    }
    return std::clamp(bytes_, kMinBytes, kMaxBytes);
  }

  // `unqueued` says that little was in flight when the message was sent, so that its delay is the
  // link's own. Only such a sample can raise the estimate.
  void OnConfirmed(Stamp sent, Stamp now, size_t bytes, bool unqueued) {
    round_trip_ = unqueued || !round_trip_ ? now - sent : std::min(*round_trip_, now - sent);
    if (confirms_.empty() || confirms_.back().at != now) confirms_.push_back({now});
    confirms_.back().bytes += bytes;
    bytes_ += bytes;
  }

 private:
  // For the syncs at both ends, which are all the delay that a fast link has.
  static constexpr Duration kAllowance{250};

  struct Confirms {
    Stamp at;
    size_t bytes = 0;
  };

  std::optional<Duration> round_trip_;
  std::deque<Confirms> confirms_;
  size_t bytes_ = 0;
};

// Confirms a second, over the last few whole seconds.
class ConfirmRate {
 public:
  void Count(Stamp now) {
    const int64_t second = SecondOf(now);
    Bucket& bucket = buckets_[second % buckets_.size()];
    if (bucket.second != second) bucket = {second};
    ++bucket.count;
  }

  double PerSecond(Stamp now) const {
    double total = 0;
    for (const Bucket& bucket : buckets_) {
      const int64_t age = SecondOf(now) - bucket.second;
      if (age >= 1 && age <= kSeconds) total += static_cast<double>(bucket.count);
    }
    return total / kSeconds;
  }

 private:
  static constexpr int kSeconds = 4;
  static int64_t SecondOf(Stamp now) { return now.time_since_epoch() / std::chrono::seconds(1); }

  struct Bucket {
    int64_t second = 0;
    uint64_t count = 0;
  };
  std::array<Bucket, kSeconds + 1> buckets_;
};

}  // namespace rr
