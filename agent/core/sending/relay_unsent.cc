// The part of Relay that deals with messages that are not being sent: failed, delayed or given up.
#include "agent/core/sending/relay.h"

namespace rr {

using storage::InboxRecord;
using storage::Slot;

bool Relay::IsInFlight(const Queued& queued) const { return window_.Contains(PlaceOf(queued)); }

bool Relay::HasFailed(const Queued& queued) {
  const std::optional<Holds::Held> held = holds_.Find(PlaceOf(queued));
  return held && held->record.failed();
}

void Relay::Retry(const Queued& queued) {
  Holds::Held held = Hold(queued);
  held.record.clear_failed();
  held.record.clear_attempts();
  holds_.Update(held);
  Free(held.place.line);
  obstacles_.OpenDue(/*early=*/true);
  turn_.must_sync = true;
}

void Relay::Free(storage::LineId line) {
  const storage::Obstacle nothing;
  holds_.WaitFor(line, &nothing);
  obstacles_.Free(line);
}

void Relay::Delay(Slot slot) {
  Holds::Held held = holds_.Add(slot, storage::PlaceOf(slot, {}));
  held.record.set_delayed(true);
  holds_.Update(held);
}

void Relay::FireTimers() {
  catalogue_.FireTimers(storage::Timer::kDelay, [&](Slot slot) {
    if (std::optional<Holds::Held> held = holds_.Find(storage::PlaceOf(slot, {}))) {
      held->record.clear_delayed();
      holds_.Update(*held);
      Free(held->place.line);
    }
    return true;
  });
  // One that is in flight is left to its confirm, or else is given up when its turn comes again.
  size_t bytes = 0;
  catalogue_.FireTimers(storage::Timer::kExpiry, [&](Slot slot) {
    if (const std::optional<Queued> queued = Load(slot)) {
      bytes += queued->message.body().size();
      GiveUpIfStale(*queued);
    }
    return bytes < 4 * kMiB;
  });
}

bool Relay::GiveUpIfStale(const Queued& queued) {
  const storage::OutboxRecord& message = queued.message;
  const bool expired = message.expires() != 0 && storage::ToStamp(message.expires()) <= turn_.now;
  const bool replaced =
      !message.replace_key().empty() &&
      catalogue_.Newest({message.application(), message.replace_key()}) != queued.slot;
  if ((!expired && !replaced) || IsInFlight(queued)) return false;
  GiveUp(queued, expired ? Fate::kExpired : Fate::kReplaced);
  return true;
}

void Relay::GiveUp(const Queued& queued, Fate fate) {
  const storage::OutboxRecord& message = queued.message;
  storage::OutboxCounts& counts = *turn_.ledger.mutable_outbox();
  switch (fate) {
    case Fate::kSkipped:
      counts.set_skipped(counts.skipped() + 1);
      fates_.Report(message, InboxRecord::SKIPPED, "an operator skipped it");
      break;
    case Fate::kExpired:
      counts.set_expired(counts.expired() + 1);
      fates_.Report(message, InboxRecord::EXPIRED, "its ttl ran out");
      break;
    case Fate::kDropped:
      counts.set_dropped(counts.dropped() + 1);
      fates_.Report(message, InboxRecord::DROPPED, "the store was at its cap");
      break;
    case Fate::kReplaced:
      counts.set_replaced(counts.replaced() + 1);
      break;
  }
  catalogue_.Unindex(queued.slot, message);
  catalogue_.Uncount(catalogue_.UsageOf(message.application()), message.body().size());
  turn_.batch.Delete(storage::OutboxKey(queued.slot));
  if (holds_.Remove(PlaceOf(queued))) Free(PlaceOf(queued).line);
  // The next mark will say that it is settled, so it must not come back after a power cut.
  turn_.must_sync = true;
}

}  // namespace rr
