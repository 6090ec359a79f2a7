// Closed-loop commits, of one key and one incompressible message each, with a thread per client.
// The agent and its peers are given this same work.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/units.h"
#include "tools/bench/latencies.h"

namespace rr::bench {

using Clock = std::chrono::steady_clock;

struct Load {
  uint32_t clients = 1;
  uint32_t in_flight = 1;
  size_t body_bytes = 256;
  // It ends at whichever comes first. The count is for each client.
  Duration duration = kLongestDuration;
  uint64_t count = UINT64_MAX;
  // For each client. 0 leaves the messages ungrouped.
  uint32_t groups = 0;
  bool idempotent = false;
};

struct Work {
  std::string key;
  std::string value;
  std::string group;
  std::string idempotency_key;
  std::string_view body;
};

// One client of whatever is measured.
class Committer {
 public:
  virtual ~Committer() = default;
  virtual absl::Status Send(const Work& work) = 0;
  // Returns once the oldest unanswered work is durable.
  virtual absl::Status AwaitReply() = 0;
};

using Connector = std::function<absl::StatusOr<std::unique_ptr<Committer>>()>;

struct Result {
  uint64_t count = 0;
  double seconds = 0;
  // Empty where single operations are not timed.
  Latencies latencies;

  double rate() const { return static_cast<double>(count) / seconds; }
};

inline double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

absl::StatusOr<Result> RunLoad(const Load& load, const Connector& connect);

}  // namespace rr::bench
