// Whether there is room for a commit: under its application's quota, and under the store's cap.
#pragma once

#include <vector>

#include "agent/core/parts.h"

namespace rr {

class Admission {
 public:
  Admission(Parts& parts, const Caller& caller, const api::Commit& commit);

  // Changes nothing, but picks the droppable messages that would have to go.
  MaybeError Check();
  void MakeRoom();

 private:
  MaybeError CheckQuota();
  bool PickDroppable(uint64_t bytes);

  Parts& parts_;
  const Caller& caller_;
  Space::Claim claim_;
  uint64_t key_bytes_ = 0;
  // What it adds to the live bytes, and what it takes on the disk beyond that.
  uint64_t bytes_ = 0;
  uint64_t header_bytes_ = 0;
  // A droppable message does not push out one of a higher priority than its own.
  uint32_t highest_droppable_lane_ = 0;
  std::vector<storage::Slot> victims_;
};

}  // namespace rr
