#include "agent/core/retention.h"

#include <algorithm>

#include "agent/core/sending/lanes.h"
#include "storage/expiry.h"

namespace rr {
namespace {

using storage::ExpiryPage;
using storage::Family;
using storage::Key;
using storage::ToStamp;

constexpr auto kKinds =
    std::to_array({ExpiryPage::CONSUME_RECORDS, ExpiryPage::IDEMPOTENCY_KEYS, ExpiryPage::CHAINS,
                   ExpiryPage::STRANDS, ExpiryPage::HANDOVERS});
constexpr size_t kRecordsPerSweep = 512;

// Sweeps start this late, so that a trickle of expiries does not keep the disk awake.
Duration Slack(Duration period) { return std::min<Duration>(period / 10, std::chrono::hours(1)); }

}  // namespace

Retention::Retention(Turn& turn) : turn_(turn) {
  const CoreOptions& options = turn.options;
  queues_[ExpiryPage::CONSUME_RECORDS].period = options.consume_retention;
  queues_[ExpiryPage::IDEMPOTENCY_KEYS].period = options.idempotency_retention;
  queues_[ExpiryPage::CHAINS].period = options.sequence_retention;
  queues_[ExpiryPage::STRANDS].period = options.consume_retention;
  queues_[ExpiryPage::HANDOVERS].period = options.sequence_retention;
  turn.ledger.mutable_expiring_bytes()->Resize(kKinds.size(), 0);
  for (const Kind kind : kKinds) {
    queues_[kind].max_bytes = options.max_store_bytes / 100 * storage::PercentOfCap(kind);
    if (turn.ledger.expiring_bytes(kind) > 0) SweepPages(kind, /*budget=*/0);
  }
}

void Retention::List(Kind kind, const std::string& key, size_t value_bytes) {
  ++queues_[kind].listed;
  List(kind, turn_.now, key, storage::ExpiringBytes(key, value_bytes));
}

void Retention::List(Kind kind, Stamp stamp, const std::string& key, size_t bytes) {
  ExpiryPage& page = pages_[{kind, stamp}];
  page.add_keys(key);
  page.set_bytes(page.bytes() + bytes);
  if (page.keys_size() == storage::kKeysPerExpiryPage) Flush();
}

void Retention::Flush() {
  for (const auto& [name, page] : pages_) {
    const auto [kind, stamp] = name;
    turn_.batch.Put(storage::ExpiryKey(kind, storage::ToStored(stamp), turn_.NewNumber()), page);
    turn_.ledger.set_expiring_bytes(kind, turn_.ledger.expiring_bytes(kind) + page.bytes());
    queues_[kind].oldest = Earlier(queues_[kind].oldest, stamp);
  }
  pages_.clear();
}

// Changes with any traffic, and never on an agent that is left alone.
uint64_t Retention::Progress() const {
  return turn_.ledger.outbox().confirmed() + turn_.ledger.last_version();
}

bool Retention::IsOverShare(Kind kind) const {
  return turn_.ledger.expiring_bytes(kind) > queues_[kind].max_bytes &&
         queues_[kind].stuck_at != Progress();
}

Deadline Retention::NextDeadline() const {
  Deadline due;
  for (const Kind kind : kKinds) {
    const Queue& queue = queues_[kind];
    if (!queue.oldest) continue;
    if (queue.sweeping || IsOverShare(kind)) return turn_.now;
    due = Earlier(due, *queue.oldest + queue.period + Slack(queue.period));
  }
  return due;
}

void Retention::Sweep() {
  const bool due = turn_.IsDue(NextDeadline());
  for (const Kind kind : kKinds) {
    Queue& queue = queues_[kind];
    // More than the turn has added, or the sweep could never catch up.
    const size_t budget = std::max(kRecordsPerSweep, 2 * std::exchange(queue.listed, 0));
    queue.sweeping = due && queue.oldest &&
                     (*queue.oldest + queue.period <= turn_.now || IsOverShare(kind)) &&
                     SweepPages(kind, budget) >= budget;
  }
}

size_t Retention::SweepPages(Kind kind, size_t budget) {
  Queue& queue = queues_[kind];
  auto range = storage::ExpiryRange(kind);
  range.begin = std::max(range.begin, queue.floor);
  size_t records = 0;
  Deadline oldest;
  queue.oldest.reset();
  for (auto cursor = turn_.batch.Scan(std::move(range)); !oldest && cursor.Next();) {
    queue.floor = cursor.key();
    const Stamp listed = ToStamp(storage::ParseExpiryStamp(queue.floor));
    const bool aged = listed + queue.period <= turn_.now;
    if (records >= budget || (!aged && !IsOverShare(kind))) {
      oldest = listed;
      continue;
    }
    const ExpiryPage page = cursor.record();
    turn_.batch.Delete(Key<ExpiryPage>{Family::kHistory, queue.floor});
    turn_.ledger.set_expiring_bytes(kind, turn_.ledger.expiring_bytes(kind) - page.bytes());
    records += page.keys_size();
    for (const std::string& key : page.keys()) {
      const Deadline renewed = Expire(kind, key, listed);
      if (renewed) List(kind, *renewed, key, page.bytes() / page.keys_size());
      if (renewed == turn_.now && !aged) queue.stuck_at = Progress();
    }
  }
  queue.oldest = Earlier(queue.oldest, oldest);
  return records;
}

Deadline Retention::Expire(Kind kind, const std::string& key, Stamp listed) {
  storage::Batch& batch = turn_.batch;
  // These are listed only when they are made, so one that has been used since is listed again.
  const auto expire_if_idle = [&](auto typed_key, auto in_use) -> Deadline {
    const auto record = batch.Get(typed_key);
    if (record && in_use(*record)) return turn_.now;
    if (record && ToStamp(record->stamp()) > listed) return ToStamp(record->stamp());
    batch.Delete(std::move(typed_key));
    return std::nullopt;
  };
  if (kind == ExpiryPage::CHAINS || kind == ExpiryPage::HANDOVERS) {
    return expire_if_idle(Key<storage::ChainRecord>{Family::kChains, key},
                          [&](const storage::ChainRecord& head) { return IsInUse(head); });
  }
  if (kind == ExpiryPage::STRANDS) {
    return expire_if_idle(
        Key<storage::StrandRecord>{Family::kChains, key},
        [&](const storage::StrandRecord& strand) { return IsInUse(key, strand); });
  }
  if (kind == ExpiryPage::IDEMPOTENCY_KEYS) {
    batch.Delete(Key<storage::IdempotencyRecord>{Family::kHistory, key});
    return std::nullopt;
  }
  // A consume record that has changed since has a later listing, or will get one.
  Key<storage::ConsumeRecord> typed_key{Family::kHistory, key};
  const auto record = batch.Get(typed_key);
  if (record && record->state() != storage::ConsumeRecord::IN_INBOX && record->waiters().empty() &&
      ToStamp(record->stamp()) <= listed) {
    batch.Delete(std::move(typed_key));
  }
  return std::nullopt;
}

// Whether any of the chain's messages may still be in the outbox.
bool Retention::IsInUse(const storage::ChainRecord& head) {
  return IsAnyLaneBehind(turn_.ledger, /*lowest_lane=*/0, head.serial()) ||
         turn_.batch.Get(storage::LineKey(storage::LineId{head.line()})).has_value();
}

// Whether any of the strand's messages is still in the inbox.
bool Retention::IsInUse(const std::string& key, const storage::StrandRecord& strand) {
  const auto subscription =
      turn_.batch.Get(storage::SubscriptionKey(storage::ParseStrandKey(key).subscription));
  if (!subscription) return false;
  const auto top = turn_.batch.Get(storage::ConsumeKey(
      {subscription->application(), subscription->queue(), strand.producer(), strand.top().id()}));
  return strand.open_gaps() > 0 || (top && top->state() == storage::ConsumeRecord::IN_INBOX);
}

}  // namespace rr
