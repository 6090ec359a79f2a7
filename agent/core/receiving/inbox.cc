#include "agent/core/receiving/inbox.h"

#include <algorithm>
#include <utility>

namespace rr {
namespace {

using storage::ConsumeRecord;
using storage::InboxEntry;

// A message's entry, rank and consume record, roughly.
constexpr size_t kBookkeepingBytes = 200;
constexpr int kWakesPerTurn = 512;

}  // namespace

Entry Inbox::Add(Subscription& subscription, storage::InboxRecord& message) {
  message.set_stamp(storage::ToStored(turn_.now));
  message.set_wall_time(turn_.wall_time);
  Entry entry{.subscription = &subscription, .serial = turn_.NewNumber(), .stored = false};
  entry.record.set_bytes(message.ByteSizeLong() + kBookkeepingBytes);
  turn_.batch.Put(storage::InboxKey(entry.slot()), message);
  turn_.must_sync = true;
  return entry;
}

std::optional<Entry> Inbox::Find(Subscription& subscription, uint64_t serial) {
  std::optional<InboxEntry> record =
      turn_.batch.Get(storage::EntryKey({subscription.id(), serial}));
  if (!record) return std::nullopt;
  return Entry{&subscription, serial, *std::move(record)};
}

uint64_t& Inbox::Floor(const Subscription& subscription, State state) {
  return floors_[subscription.id()][state];
}

void Inbox::InOrder(Subscription& subscription, State state,
                    absl::FunctionRef<bool(Entry&)> visit) {
  if (subscription.count(state) == 0) return;
  uint64_t& floor = Floor(subscription, state);
  auto ranks = turn_.batch.Scan(storage::RankRange(subscription.id(), state, floor));
  for (uint64_t left = subscription.count(state), passed = 0; left > 0 && ranks.Next(); --left) {
    const storage::Rank rank = storage::ParseRankKey(ranks.key());
    if (passed == 0) floor = rank.rank;
    std::optional<Entry> entry = Find(subscription, rank.slot.serial);
    if (!entry || !visit(*entry)) return;
    if (entry->state() == state) ++passed;
  }
}

void Inbox::Count(const Entry& entry, int change) {
  storage::SubscriptionRecord& totals = entry.subscription->Change();
  totals.set_counts(entry.state(), totals.counts(entry.state()) + change);
  totals.set_bytes(totals.bytes() + change * entry.record.bytes());
  if (!storage::IsRanked(entry.state())) return;
  auto key = storage::RankKey({entry.slot(), entry.state(), entry.record.rank()});
  if (change < 0) return turn_.batch.Delete(std::move(key));
  turn_.batch.Insert(std::move(key), storage::Nothing());
  uint64_t& floor = Floor(*entry.subscription, entry.state());
  floor = std::min(floor, entry.record.rank());
}

void Inbox::Move(Entry& entry, State state, uint64_t rank) {
  if (std::exchange(entry.stored, true)) Count(entry, -1);
  entry.record.set_state(state);
  entry.record.set_rank(rank);
  Count(entry, +1);
  turn_.batch.Put(storage::EntryKey(entry.slot()), entry.record);
}

void Inbox::MakeReady(Entry& entry) {
  entry.record.clear_waits_for();
  if (entry.record.set_aside()) return Fail(entry);
  Move(entry, InboxEntry::READY, turn_.NewNumber());
}

void Inbox::Delay(Entry& entry, Stamp until) {
  Move(entry, InboxEntry::DELAYED, storage::ToStored(until));
}

void Inbox::Fail(Entry& entry) {
  entry.record.set_failed_wall_time(turn_.wall_time);
  Move(entry, InboxEntry::FAILED);
}

void Inbox::Follow(Entry& entry, const std::string& id) {
  if (id.empty()) return MakeReady(entry);
  auto key = entry.subscription->ConsumeKey(entry.record.producer(), id);
  ConsumeRecord awaited = turn_.batch.Get(key).value_or(ConsumeRecord());
  if (awaited.state() == ConsumeRecord::SKIPPED) entry.record.set_gap(true);
  if (storage::IsFinished(awaited)) return MakeReady(entry);

  awaited.add_waiters(entry.serial);
  turn_.batch.Put(std::move(key), awaited);
  entry.record.set_waits_for(id);
  if (awaited.state() == ConsumeRecord::IN_INBOX) return Move(entry, InboxEntry::BEHIND);
  Move(entry, InboxEntry::GAP, entry.subscription->record().drained_ms());
}

void Inbox::StopWaiting(const Entry& entry) {
  auto key = entry.subscription->ConsumeKey(entry.record.producer(), entry.record.waits_for());
  ConsumeRecord awaited = turn_.batch.Get(key).value_or(ConsumeRecord());
  auto& waiters = *awaited.mutable_waiters();
  waiters.erase(std::remove(waiters.begin(), waiters.end(), entry.serial), waiters.end());
  if (awaited.state() == ConsumeRecord::EXPECTED) {
    // An agent's chain has a strand to remember what was passed.
    if (entry.record.position() > 0 && waiters.empty()) return turn_.batch.Delete(std::move(key));
    awaited.set_passed(true);
    awaited.set_stamp(storage::ToStored(turn_.now));
    retention_.List(storage::ExpiryPage::CONSUME_RECORDS, key.bytes, awaited.ByteSizeLong());
  }
  turn_.batch.Put(std::move(key), awaited);
}

void Inbox::Finish(const Entry& entry, bool skipped) {
  Subscription& subscription = *entry.subscription;
  Count(entry, -1);
  turn_.batch.Delete(storage::EntryKey(entry.slot()));
  turn_.batch.Delete(storage::InboxKey(entry.slot()));
  turn_.must_sync = true;
  storage::SubscriptionRecord& totals = subscription.Change();
  skipped ? totals.set_skipped(totals.skipped() + 1) : totals.set_consumed(totals.consumed() + 1);
  if (entry.record.id().empty()) return;

  auto key = subscription.ConsumeKey(entry.record.producer(), entry.record.id());
  ConsumeRecord record = turn_.batch.Get(key).value_or(ConsumeRecord());
  for (const uint64_t serial : record.waiters()) {
    std::optional<Entry> successor = Find(subscription, serial);
    if (!successor) continue;
    if (skipped) successor->record.set_gap(true);
    MakeReady(*successor);
  }
  record.Clear();
  record.set_state(skipped ? ConsumeRecord::SKIPPED : ConsumeRecord::CONSUMED);
  record.set_stamp(storage::ToStored(turn_.now));
  record.set_wall_time(turn_.wall_time);
  retention_.List(storage::ExpiryPage::CONSUME_RECORDS, key.bytes, record.ByteSizeLong());
  turn_.batch.Put(std::move(key), record);
}

void Inbox::WakeDelayed(Subscription& subscription) {
  if (!turn_.IsDue(NextWake(subscription))) return;
  int wakes = 0;
  InOrder(subscription, InboxEntry::DELAYED, [&](Entry& entry) {
    if (storage::ToStamp(entry.record.rank()) > turn_.now) return false;
    MakeReady(entry);
    return ++wakes < kWakesPerTurn;
  });
}

Deadline Inbox::NextWake(const Subscription& subscription) const {
  if (subscription.count(InboxEntry::DELAYED) == 0) return std::nullopt;
  const auto floors = floors_.find(subscription.id());
  return storage::ToStamp(floors == floors_.end() ? 0 : floors->second[InboxEntry::DELAYED]);
}

}  // namespace rr
