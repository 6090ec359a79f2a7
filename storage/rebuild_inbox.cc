#include <fmt/core.h>

#include "storage/inbox_keys.h"
#include "storage/message_id.h"
#include "storage/rebuild.h"

namespace rr::storage {
namespace {

class InboxRebuild {
 public:
  explicit InboxRebuild(Rebuild& rebuild) : rebuild_(rebuild), batch_(rebuild.batch) {}

  void Run() {
    CopyRecords();
    rebuild_.EachOld(EntryRange(), [&](const auto& key, const InboxEntry& entry) {
      CopyEntry(ParseInboxKey(key.bytes), entry);
    });
    rebuild_.EachNew(InboxRange(), [&](const auto& key, const InboxRecord& message) {
      Place(ParseInboxKey(key.bytes), message);
    });
    for (const auto& [id, subscription] : subscriptions_) {
      rebuild_.NoteMissing("inbox messages from " + subscription.record.queue(),
                           subscription.claimed, subscription.found);
      batch_.Put(SubscriptionKey(id), subscription.record);
    }
  }

 private:
  struct Subscription {
    SubscriptionRecord record;
    uint64_t claimed = 0;
    uint64_t found = 0;
  };

  void Adopt(SubscriptionId id, SubscriptionRecord record) {
    rebuild_.NoteNumber(static_cast<uint64_t>(id));
    Subscription& subscription = subscriptions_[id];
    for (const uint64_t count : record.counts()) subscription.claimed += count;
    record.clear_bytes();
    record.clear_counts();
    record.mutable_counts()->Resize(InboxEntry::State_ARRAYSIZE, 0);
    subscription.record = std::move(record);
  }

  // The broker no longer has these messages, so they are kept even with nobody to give them to.
  void AdoptOrphans(SubscriptionId id) {
    SubscriptionRecord record;
    record.set_application("salvaged");
    record.set_queue(fmt::format("lost-{}", static_cast<uint64_t>(id)));
    record.set_unsubscribed(true);
    rebuild_.losses.push_back(
        fmt::format("a subscription is lost; its messages are under application salvaged, queue {}",
                    record.queue()));
    Adopt(id, std::move(record));
  }

  void CopyRecords() {
    rebuild_.EachOld(SubscriptionRange(), [&](const auto& key, const SubscriptionRecord& record) {
      Adopt(ParseSubscriptionKey(key.bytes), record);
    });
    rebuild_.EachOld(ConsumeRange(), [&](const auto& key, ConsumeRecord& record) {
      record.clear_waiters();
      if (IsFinished(record) || (record.state() == ConsumeRecord::EXPECTED && record.passed())) {
        rebuild_.PutExpiring(ExpiryPage::CONSUME_RECORDS, key, record);
      }
    });
    rebuild_.EachOld(StrandRange(), [&](const auto& key, StrandRecord& strand) {
      strand.clear_open_gaps();
      rebuild_.PutExpiring(ExpiryPage::STRANDS, key, strand);
    });
    rebuild_.EachOld(InboxRange(), [&](const auto& key, const InboxRecord& message) {
      const InboxSlot slot = ParseInboxKey(key.bytes);
      if (!subscriptions_.contains(slot.subscription)) AdoptOrphans(slot.subscription);
      rebuild_.NoteNumber(slot.serial);
      batch_.Put(key, message);
    });
  }

  Key<ConsumeRecord> KeyOf(InboxSlot slot, const InboxEntry& entry, std::string_view id) const {
    const SubscriptionRecord& record = subscriptions_.at(slot.subscription).record;
    return ConsumeKey({record.application(), record.queue(), entry.producer(), id});
  }

  void CopyEntry(InboxSlot slot, const InboxEntry& entry) {
    if (!batch_.Get(InboxKey(slot))) return;
    if (entry.state() == InboxEntry::READY) rebuild_.NoteNumber(entry.rank());
    if (!entry.id().empty()) {
      const auto key = KeyOf(slot, entry, entry.id());
      ConsumeRecord record = batch_.Get(key).value_or(ConsumeRecord());
      // It has been consumed, or is a second copy.
      if (record.state() != ConsumeRecord::EXPECTED) return batch_.Delete(InboxKey(slot));
      record.set_state(ConsumeRecord::IN_INBOX);
      batch_.Put(key, record);
    }
    batch_.Put(EntryKey(slot), entry);
  }

  // It may have been consumed already, which only an operator can tell.
  static InboxEntry EntryInPlaceOfLost(const InboxRecord& message) {
    InboxEntry entry;
    entry.set_state(InboxEntry::FAILED);
    entry.set_bytes(message.ByteSizeLong());
    entry.set_error("damage to the store hid whether it was consumed; retry or skip it");
    entry.set_failed_wall_time(message.wall_time());
    return entry;
  }

  void Place(InboxSlot slot, const InboxRecord& message) {
    InboxEntry entry = batch_.Get(EntryKey(slot)).value_or(EntryInPlaceOfLost(message));
    StrandMember none;
    StrandMember& before =
        entry.position() == 0 ? none : latest_[{slot.subscription, entry.chain()}];
    if (entry.state() == InboxEntry::BEHIND || entry.state() == InboxEntry::GAP) {
      Wait(slot, entry, before.position() < entry.position() ? before.id() : "");
    }
    before.set_id(entry.id());
    before.set_position(entry.position());

    batch_.Put(EntryKey(slot), entry);
    if (IsRanked(entry.state())) {
      batch_.Put(RankKey({slot, entry.state(), entry.rank()}), Nothing());
    }
    Subscription& subscription = subscriptions_.at(slot.subscription);
    SubscriptionRecord& totals = subscription.record;
    totals.set_counts(entry.state(), totals.counts(entry.state()) + 1);
    totals.set_bytes(totals.bytes() + entry.bytes());
    ++subscription.found;
  }

  // `before` is the chain's nearest earlier message in the inbox, if any.
  void Wait(InboxSlot slot, InboxEntry& entry, const std::string& before) {
    const auto predecessor = [&] {
      return batch_.Get(KeyOf(slot, entry, entry.waits_for())).value_or(ConsumeRecord());
    };
    const SubscriptionRecord& subscription = subscriptions_.at(slot.subscription).record;
    // One that had come, and is lost, will not come again.
    if (entry.state() == InboxEntry::BEHIND && predecessor().state() == ConsumeRecord::EXPECTED &&
        !subscription.settings().hold_on_gap()) {
      entry.set_gap(true);
      entry.set_waits_for(before);
    }
    ConsumeRecord awaited = predecessor();
    if (entry.waits_for().empty() || IsFinished(awaited)) {
      entry.clear_waits_for();
      entry.set_state(entry.set_aside() ? InboxEntry::FAILED : InboxEntry::READY);
      return entry.set_rank(rebuild_.NewNumber());
    }
    awaited.add_waiters(slot.serial);
    batch_.Put(KeyOf(slot, entry, entry.waits_for()), awaited);
    const bool has_come = awaited.state() == ConsumeRecord::IN_INBOX;
    entry.set_state(has_come ? InboxEntry::BEHIND : InboxEntry::GAP);
    if (!has_come && entry.position() > 0) OpenGap(slot, entry);
  }

  void OpenGap(InboxSlot slot, const InboxEntry& entry) {
    const StrandName name{slot.subscription, entry.chain(), std::string(RunOf(entry.id()))};
    std::optional<StrandRecord> strand = batch_.Get(StrandKey(name));
    if (!strand || batch_.Get(GapKey(name, entry.position()))) return;
    strand->set_open_gaps(strand->open_gaps() + 1);
    batch_.Put(StrandKey(name), *strand);
    GapRecord gap;
    gap.set_serial(slot.serial);
    batch_.Put(GapKey(name, entry.position()), gap);
  }

  Rebuild& rebuild_;
  Batch& batch_;
  std::map<SubscriptionId, Subscription> subscriptions_;
  // The last message placed of each chain.
  std::map<std::pair<SubscriptionId, int64_t>, StrandMember> latest_;
};

}  // namespace

void RebuildInbox(Rebuild& rebuild) { InboxRebuild(rebuild).Run(); }

}  // namespace rr::storage
