// How the outbox's derived records follow from its messages and holds.
#pragma once

#include <vector>

#include "storage/keys.h"

namespace rr::storage {

inline SlotRecord PointerTo(Slot slot) {
  SlotRecord pointer;
  pointer.set_lane(slot.lane);
  pointer.set_serial(slot.serial);
  return pointer;
}

// The message's entries in the indexes by ttl, delay and `droppable`.
inline std::vector<Key<SlotRecord>> IndexKeys(Slot slot, const OutboxRecord& message) {
  std::vector<Key<SlotRecord>> keys;
  if (message.expires() != 0) {
    keys.push_back(TimerKey(Timer::kExpiry, message.expires(), slot.serial));
  }
  if (message.due() != 0) keys.push_back(TimerKey(Timer::kDelay, message.due(), slot.serial));
  if (message.droppable()) keys.push_back(DroppableKey(slot));
  return keys;
}

inline void CountHold(const HoldRecord& hold, int change, OutboxCounts& counts) {
  counts.set_held(counts.held() + change);
  counts.set_failed(counts.failed() + (hold.failed() ? change : 0));
  counts.set_delayed(counts.delayed() + (hold.delayed() ? change : 0));
}

}  // namespace rr::storage
