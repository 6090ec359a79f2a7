// Measurements of a running agent, through its socket.
#pragma once

#include <optional>
#include <string>

#include "agent/protocol/api.pb.h"
#include "tools/bench/load.h"

namespace rr::bench {

// The application, and the queue that its messages go to.
inline constexpr const char* kName = "rr-bench";

// Adds to a client's commit, which is otherwise as its last one was. `number` counts them.
using Extras = std::function<void(api::Commit& commit, uint64_t number)>;

absl::StatusOr<Result> Commit(const std::string& socket, const Load& load,
                              const Extras& extras = {});
// Times the present backlog, from the moment that the link is up.
absl::StatusOr<Result> Drain(const std::string& socket);
// Consumes the queue until it stays empty, with a write in each ack's commit.
absl::StatusOr<Result> Consume(const std::string& socket);
// From each commit, through the broker and back, to the ack of its message, one at a time.
absl::StatusOr<Result> RoundTrip(const std::string& socket, const Load& load);

// The agent's totals. Those from /proc are absent if it is another user's.
struct Costs {
  std::optional<uint64_t> peak_memory;
  std::optional<uint64_t> bytes_written;
  uint64_t bytes_sent = 0;
};
absl::StatusOr<Costs> ReadCosts(const std::string& socket);

}  // namespace rr::bench
