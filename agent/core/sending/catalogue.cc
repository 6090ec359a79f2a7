#include "agent/core/sending/catalogue.h"

#include <algorithm>
#include <utility>

#include "storage/outbox_rules.h"

namespace rr {
namespace {

using storage::Slot;
using storage::Timer;

constexpr int kTimersPerTurn = 512;
// Expiries are gathered, since each batch of them costs a sync. None is sent meanwhile.
constexpr Duration kExpirySlack{500};

}  // namespace

void Catalogue::Add(Slot slot, const storage::OutboxRecord& message) {
  Count(UsageOf(message.application()), message.body().size(), +1);
  if (!IsIndexed(message)) return;
  const storage::SlotRecord pointer = storage::PointerTo(slot);
  for (const auto& key : storage::IndexKeys(slot, message)) turn_.batch.Put(key, pointer);
  for (const auto& [timer, stamp] :
       {std::pair(Timer::kExpiry, message.expires()), std::pair(Timer::kDelay, message.due())}) {
    if (stamp != 0) soonest_[timer] = Earlier(soonest_[timer], storage::ToStamp(stamp));
  }
  if (message.droppable()) first_droppable_ = std::min(first_droppable_, slot);
  if (!message.replace_key().empty()) {
    turn_.batch.Put(storage::ReplaceKey({message.application(), message.replace_key()}), pointer);
  }
}

void Catalogue::Unindex(Slot slot, const storage::OutboxRecord& message) {
  storage::Batch& batch = turn_.batch;
  for (const auto& key : storage::IndexKeys(slot, message)) batch.Delete(key);
  const storage::ScopedName key{message.application(), message.replace_key()};
  if (!key.name.empty() && Newest(key) == slot) batch.Delete(storage::ReplaceKey(key));
}

void Catalogue::Count(Usage& usage, size_t body_bytes, int change) {
  storage::OutboxCounts& counts = *turn_.ledger.mutable_outbox();
  counts.set_messages(counts.messages() + change);
  counts.set_body_bytes(counts.body_bytes() + change * body_bytes);
  usage.bytes += change * (body_bytes + storage::kMessageOverhead);
  usage.changed = true;
}

Catalogue::Usage& Catalogue::UsageOf(const std::string& application) {
  const auto [usage, is_new] = usages_.try_emplace(application);
  if (is_new) {
    usage->second.bytes =
        turn_.batch.Get(storage::UsageKey(application)).value_or(storage::UsageRecord()).bytes();
  }
  return usage->second;
}

void Catalogue::Flush() {
  for (auto& [application, usage] : usages_) {
    if (!std::exchange(usage.changed, false)) continue;
    storage::UsageRecord record;
    record.set_bytes(usage.bytes);
    usage.bytes == 0 ? turn_.batch.Delete(storage::UsageKey(application))
                     : turn_.batch.Put(storage::UsageKey(application), record);
  }
  constexpr size_t kKeptWhenEmpty = 64;
  if (usages_.size() > kKeptWhenEmpty) {
    std::erase_if(usages_, [](const auto& entry) { return entry.second.bytes == 0; });
  }
}

std::optional<Slot> Catalogue::Newest(storage::ScopedName replace_key) {
  const auto pointer = turn_.batch.Get(storage::ReplaceKey(replace_key));
  return pointer ? std::optional(SlotOf(*pointer)) : std::nullopt;
}

Deadline Catalogue::Due(Timer timer) const {
  const Deadline soonest = soonest_.at(timer);
  if (!soonest || timer == Timer::kDelay || soonest == Stamp()) return soonest;
  return *soonest + kExpirySlack;
}

void Catalogue::FireTimers(Timer timer, absl::FunctionRef<bool(Slot)> visit) {
  if (!turn_.IsDue(Due(timer))) return;
  Deadline& soonest = soonest_[timer];
  auto timers =
      turn_.batch.Scan(storage::TimerRange(timer, storage::ToStored(soonest.value_or(Stamp()))));
  for (int fired = 0; timers.Next(); ++fired) {
    const uint64_t stamp = storage::ParseTimerStamp(timers.key());
    soonest = storage::ToStamp(stamp);
    if (soonest > turn_.now || fired == kTimersPerTurn) return;
    const Slot slot = SlotOf(timers.record());
    turn_.batch.Delete(storage::TimerKey(timer, stamp, slot.serial));
    if (!visit(slot)) return;
  }
  soonest.reset();
}

void Catalogue::EachDroppable(absl::FunctionRef<bool(Slot)> visit) {
  auto droppable =
      turn_.batch.Scan(storage::DroppableRange(std::exchange(first_droppable_, {storage::kLanes})));
  for (bool first = true; droppable.Next(); first = false) {
    const Slot slot = SlotOf(droppable.record());
    if (first) first_droppable_ = slot;
    if (!visit(slot)) return;
  }
}

}  // namespace rr
