#include "agent/core/sending/lanes.h"

#include <algorithm>

namespace rr {

bool IsAnyLaneBehind(const storage::Ledger& ledger, uint32_t lowest_lane, uint64_t serial) {
  for (auto lane = static_cast<int>(lowest_lane); lane < ledger.lane_floors_size(); ++lane) {
    const uint64_t floor = ledger.lane_floors(lane);
    if (floor < ledger.lane_ends(lane) && floor <= serial) return true;
  }
  return false;
}

uint64_t Lanes::Unread(uint32_t lane) const {
  return std::max(unread_[lane], turn_.ledger.lane_floors(static_cast<int>(lane)));
}

std::optional<Queued> Lanes::Peek() {
  for (uint32_t lane = storage::kLanes; lane-- > 0;) {
    const storage::Slot next{lane, Unread(lane)};
    const uint64_t end = turn_.ledger.lane_ends(static_cast<int>(lane));
    if (next.serial >= end) continue;
    if (!cursor_ || at_.lane != lane || at_ >= next) {
      cursor_.emplace(turn_.batch, storage::OutboxRange(next));
    }
    if (cursor_->Next()) {
      at_ = storage::ParseOutboxKey(cursor_->key());
      return Queued{at_, cursor_->record()};
    }
    unread_[lane] = end;
    cursor_.reset();
  }
  return std::nullopt;
}

void Lanes::Pass(storage::Slot slot) { unread_[slot.lane] = slot.serial + 1; }

void Lanes::RaiseFloors(const Window& window) {
  for (uint32_t lane = 0; lane < storage::kLanes; ++lane) {
    turn_.ledger.set_lane_floors(static_cast<int>(lane),
                                 window.Oldest(lane).value_or(Unread(lane)));
  }
}

}  // namespace rr
