// The part of Relay that answers `status`.
#include <algorithm>

#include "agent/core/sending/relay.h"

namespace rr {

void Relay::Report(api::OutboxStatus& status) {
  constexpr std::chrono::seconds kSecond{1};
  const storage::OutboxCounts& counts = turn_.ledger.outbox();
  status.set_pending(counts.messages() - counts.failed());
  status.set_failed(counts.failed());
  status.set_in_flight(window_.size());
  status.set_held(counts.held() - counts.failed() - counts.delayed());
  status.set_delayed(counts.delayed());
  status.set_body_bytes(counts.body_bytes());
  status.set_confirmed(counts.confirmed());
  status.set_skipped(counts.skipped());
  status.set_expired(counts.expired());
  status.set_dropped(counts.dropped());
  status.set_replaced(counts.replaced());
  status.set_confirmed_per_second(rate_.PerSecond(turn_.now));
  status.set_stalled_seconds(window_.empty() ? 0 : (turn_.now - last_progress_) / kSecond);
  if (status.pending() > status.delayed()) {
    status.set_oldest_age_seconds(OldestAge() / kSecond);
  }
  obstacles_.Report(status);
}

// Looks only at the front of each lane and of the holds, so it is a lower bound.
Duration Relay::OldestAge() {
  constexpr int kLooks = 64;
  Stamp oldest = turn_.now;
  const auto note = [&](const storage::OutboxRecord& message) {
    oldest = std::min(oldest, storage::ToStamp(std::max(message.stamp(), message.due())));
  };
  const auto is_waiting = [](const storage::HoldRecord& hold) {
    return !hold.failed() && !hold.delayed();
  };

  for (uint32_t lane = 0; lane < storage::kLanes; ++lane) {
    const storage::Slot floor{lane, turn_.ledger.lane_floors(static_cast<int>(lane))};
    if (floor.serial == turn_.ledger.lane_ends(static_cast<int>(lane))) continue;
    auto messages = turn_.batch.Scan(storage::OutboxRange(floor));
    for (int looks = 0; looks < kLooks && messages.Next(); ++looks) {
      const Queued queued{storage::ParseOutboxKey(messages.key()), messages.record()};
      const std::optional<Holds::Held> held = holds_.Find(PlaceOf(queued));
      if (held && !is_waiting(held->record)) continue;
      note(queued.message);
      break;
    }
  }
  if (turn_.ledger.outbox().held() == 0) return turn_.now - oldest;
  auto holds = turn_.batch.Scan(storage::HoldRange());
  for (int looks = 0; looks < kLooks && holds.Next(); ++looks) {
    const storage::HoldRecord hold = holds.record();
    if (!is_waiting(hold)) continue;
    if (const std::optional<Queued> queued = Load({hold.lane(), hold.serial()})) {
      note(queued->message);
    }
    break;
  }
  return turn_.now - oldest;
}

}  // namespace rr
