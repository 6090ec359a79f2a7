// Closed-loop commits: one key and one message with an incompressible body, a thread per client.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/units.h"
#include "tools/bench/latencies.h"

namespace rr::bench {

struct CommitLoad {
  std::string socket;
  uint32_t clients = 0;
  uint32_t in_flight = 0;
  size_t body_bytes = 0;
  Duration duration{};
  // For each client. 0 leaves the messages ungrouped.
  uint32_t groups = 0;
  bool idempotent = false;
};

struct Result {
  double seconds = 0;
  Latencies latencies;
};

absl::StatusOr<Result> RunCommits(const CommitLoad& load);

}  // namespace rr::bench
