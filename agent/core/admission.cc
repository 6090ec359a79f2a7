#include "agent/core/admission.h"

#include <algorithm>

#include "agent/protocol/payload.h"

namespace rr {

using storage::kMessageOverhead;

Admission::Admission(Parts& parts, const Caller& caller, const api::Commit& commit)
    : parts_(parts),
      caller_(caller),
      claim_(commit.acks().empty() ? Space::Claim::kOrdinary : Space::Claim::kReserve) {
  for (const api::Write& write : commit.writes()) {
    if (write.has_delete_()) {
      claim_ = Space::Claim::kReserve;
    } else {
      key_bytes_ += write.key().size() + Bytes(write.put()).size() + kMessageOverhead;
    }
  }
  bytes_ = key_bytes_;
  if (key_bytes_ > 0) highest_droppable_lane_ = storage::kLanes;
  for (const api::Message& message : commit.messages()) {
    bytes_ += Bytes(message.body()).size() + kMessageOverhead;
    if (!message.headers().empty()) {
      header_bytes_ += message.ByteSizeLong() - Bytes(message.body()).size();
    }
    highest_droppable_lane_ = std::max(highest_droppable_lane_,
                                       message.droppable() ? message.priority() : storage::kLanes);
  }
}

MaybeError Admission::Check() {
  if (bytes_ == 0) return std::nullopt;
  RR_RETURN_IF_REFUSED(CheckQuota());
  Space& space = parts_.space;
  RR_RETURN_IF_REFUSED(space.CheckFileSystem(bytes_ + header_bytes_, claim_));
  // A store that is far over, as after its cap was lowered, is brought down a little at a time.
  uint64_t wanted = std::min(space.Shortfall(bytes_, claim_), 2 * bytes_ + 64 * kKiB);
  if (!space.FitsDirectory(bytes_ + header_bytes_, claim_)) {
    // Headers are not counted as live, so the directory can fill first. What is dropped then frees
    // it only later, and meanwhile the commit borrows from the reserve.
    if (!space.FitsDirectory(bytes_ + header_bytes_, Space::Claim::kReserve)) return space.Refuse();
    wanted = std::max(wanted, 2 * bytes_);
  }
  if (wanted > 0 && !PickDroppable(wanted)) return space.Refuse();
  return std::nullopt;
}

MaybeError Admission::CheckQuota() {
  if (caller_.rights == nullptr || caller_.rights->quota == 0) return std::nullopt;
  const uint64_t used = parts_.catalogue.UsageOf(caller_.application).bytes +
                        parts_.space.StateBytesOf(caller_.application);
  if (used + bytes_ <= caller_.rights->quota) return std::nullopt;
  parts_.space.Squeeze();
  return MakeError(api::Error::STORE_FULL, "{} has used {} of its quota of {}", caller_.application,
                   FormatSize(used), FormatSize(caller_.rights->quota));
}

bool Admission::PickDroppable(uint64_t bytes) {
  uint64_t freed = 0;
  parts_.catalogue.EachDroppable([&](storage::Slot slot) {
    if (slot.lane > highest_droppable_lane_) return false;
    const std::optional<Queued> queued = parts_.relay.Load(slot);
    if (queued && !parts_.relay.IsInFlight(*queued)) {
      victims_.push_back(slot);
      freed += queued->message.body().size() + kMessageOverhead;
    }
    return freed < bytes;
  });
  return freed >= bytes;
}

void Admission::MakeRoom() {
  for (const storage::Slot slot : victims_) {
    if (const std::optional<Queued> queued = parts_.relay.Load(slot)) {
      parts_.relay.GiveUp(*queued, Fate::kDropped);
    }
  }
  if (bytes_ > 0) parts_.space.OnAccepted(key_bytes_, claim_);
}

}  // namespace rr
