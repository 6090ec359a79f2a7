// Decides which grouped messages carry their lineage. A queue needs it once for each run of a
// chain, so it is sent until a message of that run has been confirmed on that route.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "agent/core/lineage.h"
#include "agent/core/turn.h"

namespace rr {

class Introductions {
 public:
  explicit Introductions(Turn& turn) : turn_(turn) {}

  // Names the introduction that the message must make, if any.
  std::optional<uint64_t> DueFrom(const storage::OutboxRecord& message) const;
  Lineage LineageOf(const storage::OutboxRecord& message);
  void OnConfirmed(uint64_t introduction);

 private:
  Turn& turn_;
  absl::flat_hash_set<uint64_t> made_;
};

}  // namespace rr
