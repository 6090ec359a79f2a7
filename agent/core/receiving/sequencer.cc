#include "agent/core/receiving/sequencer.h"

#include <utility>

namespace rr {

using storage::ConsumeRecord;
using storage::InboxEntry;

namespace {

bool ActsOnMarks(const Subscription& subscription) {
  return !subscription.settings().hold_on_gap() && !subscription.record().marks_deferred();
}

}  // namespace

void Sequencer::Admit(Subscription& subscription, storage::InboxRecord& message,
                      const std::string& fault) {
  const Identity identity = Identify(subscription.settings(), message);
  if (!identity.lineage.empty()) Free(subscription, strands_.TakeLineage(subscription, identity));
  storage::SubscriptionRecord& totals = subscription.Change();
  ConsumeRecord known;
  if (identity.id.empty()) {
    totals.set_without_id(totals.without_id() + 1);
  } else {
    known =
        turn_.batch.Get(subscription.ConsumeKey(identity.producer, identity.id)).value_or(known);
  }
  if (known.state() != ConsumeRecord::EXPECTED) {
    totals.set_duplicates(totals.duplicates() + 1);
    // A copy that was sent later knows more.
    return TakeMark(subscription, identity);
  }

  Entry entry = inbox_.Add(subscription, message);
  InboxEntry& record = entry.record;
  record.set_id(identity.id);
  record.set_producer(identity.producer);
  record.set_group(identity.group);
  record.set_chain(identity.chain);
  record.set_position(identity.position);
  record.set_late(known.passed());
  record.set_error(fault.empty() ? identity.fault : fault);
  record.set_set_aside(!record.error().empty());
  if (identity.position > 0) strands_.Place(entry);
  if (!identity.id.empty()) Announce(entry, std::move(known));
  Enter(entry, identity.previous_id);
  TakeMark(subscription, identity);
}

// Those that waited for the message to come now wait for it to be consumed.
void Sequencer::Announce(Entry& entry, ConsumeRecord record) {
  for (const uint64_t serial : record.waiters()) {
    std::optional<Entry> waiter = inbox_.Find(*entry.subscription, serial);
    if (!waiter) continue;
    if (waiter->record.position() > 0) strands_.CloseGap(*waiter);
    inbox_.Move(*waiter, InboxEntry::BEHIND);
  }
  record.set_state(ConsumeRecord::IN_INBOX);
  turn_.batch.Put(entry.subscription->ConsumeKey(entry.record.producer(), entry.record.id()),
                  record);
}

void Sequencer::Enter(Entry& entry, const std::string& previous_id) {
  storage::StrandMember before = std::move(*entry.record.mutable_before_gap());
  entry.record.clear_before_gap();
  inbox_.Follow(entry, previous_id);
  if (entry.state() != InboxEntry::GAP || entry.record.position() == 0) return;

  *entry.record.mutable_before_gap() = std::move(before);
  if (entry.record.late() ||
      (ActsOnMarks(*entry.subscription) && strands_.IsPredecessorSettled(entry)))
    return Release(entry);
  strands_.OpenGap(entry);
  inbox_.Move(entry, entry.state(), entry.record.rank());
}

void Sequencer::TakeMark(Subscription& subscription, const Identity& identity) {
  if (identity.settled > 0) Free(subscription, strands_.TakeMark(subscription, identity));
}

void Sequencer::Free(Subscription& subscription, const std::vector<uint64_t>& serials) {
  if (!ActsOnMarks(subscription)) return;
  for (const uint64_t serial : serials) {
    if (std::optional<Entry> entry = inbox_.Find(subscription, serial)) Release(*entry);
  }
}

void Sequencer::DeferMarks(Subscription& subscription) {
  subscription.Change().set_marks_deferred(true);
}

void Sequencer::ActOnMarks(Subscription& subscription) {
  if (!subscription.record().marks_deferred()) return;
  subscription.Change().set_marks_deferred(false);
  if (!ActsOnMarks(subscription)) return;
  inbox_.InOrder(subscription, InboxEntry::GAP, [&](Entry& entry) {
    if (entry.record.position() > 0 && strands_.IsPredecessorSettled(entry)) Release(entry);
    return true;
  });
}

void Sequencer::Release(Entry& entry) {
  inbox_.StopWaiting(entry);
  std::string before;
  if (entry.state() == InboxEntry::GAP && entry.record.position() > 0) {
    strands_.CloseGap(entry);
    before = strands_.Pass(entry);
  }
  // What has come, but has no consume record now, was consumed long ago.
  const auto record =
      turn_.batch.Get(entry.subscription->ConsumeKey(entry.record.producer(), before));
  if (!record || record->state() != ConsumeRecord::IN_INBOX) before.clear();

  entry.record.set_gap(true);
  entry.record.clear_before_gap();
  inbox_.Follow(entry, before);
  storage::SubscriptionRecord& totals = entry.subscription->Change();
  totals.set_gaps_passed(totals.gaps_passed() + 1);
  turn_.must_sync = true;
}

bool Sequencer::ReleaseOverdue(Subscription& subscription) {
  constexpr int kReleasesPerTurn = 512;
  const uint64_t timeout = subscription.settings().gap_timeout_ms();
  int releases = 0;
  inbox_.InOrder(subscription, InboxEntry::GAP, [&](Entry& entry) {
    if (entry.record.rank() + timeout >= subscription.record().drained_ms()) return false;
    Release(entry);
    return ++releases < kReleasesPerTurn;
  });
  return releases == kReleasesPerTurn;
}

}  // namespace rr
