// Decides how long a turn that must sync waits for more requests.
//
// Clients that were answered together ask again almost together. If the first of them got a sync of
// its own, they would take turns ever after, and each would wait for two syncs. That matters only
// on a slow disk, so every wait is a small share of the last sync's time.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>

#include "agent/core/client_id.h"

namespace rr {

class Gathering {
 public:
  using Clock = std::chrono::steady_clock;

  void BeginTurn() { this_turn_ = {}; }

  void Count(ClientId client, size_t requests) {
    if (requests > 0) this_turn_ = {this_turn_.count + requests, client};
  }

  void OnSynced(Clock::time_point now, Clock::duration disk_time) {
    last_synced_ = this_turn_;
    pause_ = std::min(disk_time / 16, kLongestPause);
    until_ = now + 8 * pause_;
  }

  // When to stop waiting for the next request, if one is worth waiting for.
  std::optional<Clock::time_point> Patience(Clock::time_point now) const {
    const bool alone = this_turn_.count <= 1 && this_turn_ == last_synced_;
    if (alone || pause_ < kShortestPause || now >= until_) return std::nullopt;
    return std::min(now + pause_, until_);
  }

 private:
  // No client wakes sooner than the first. The second keeps one stall of the disk from making two.
  static constexpr Clock::duration kShortestPause = std::chrono::microseconds(200);
  static constexpr Clock::duration kLongestPause = std::chrono::milliseconds(2);

  struct Requests {
    size_t count = 0;
    ClientId last_client{};
    bool operator==(const Requests&) const = default;
  };

  Requests this_turn_;
  Requests last_synced_;
  Clock::duration pause_{};
  Clock::time_point until_;
};

}  // namespace rr
