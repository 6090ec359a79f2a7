#include <algorithm>
#include <map>

#include "storage/audit.h"
#include "storage/inbox_keys.h"

namespace rr::storage {
namespace {

// What each subscription's record should say.
struct Tally {
  SubscriptionRecord record;
  std::map<int, uint64_t> counts;
  uint64_t bytes = 0;
};

void CheckEntry(Audit& audit, const SubscriptionRecord& subscription, InboxSlot slot,
                const InboxEntry& entry) {
  const auto consume_record = [&](const std::string& id) {
    return audit.reader
        .Get(ConsumeKey({subscription.application(), subscription.queue(), entry.producer(), id}))
        .value_or(ConsumeRecord());
  };
  const auto expect = [&](bool holds, std::string_view fault) {
    audit.Expect(holds, "inbox message {} (number {}) {}", entry.id(), slot.serial, fault);
  };
  expect(audit.reader.Get(InboxKey(slot)).has_value(), "has lost its contents");
  expect(!IsRanked(entry.state()) || audit.reader.Get(RankKey({slot, entry.state(), entry.rank()})),
         "is missing from the order of its state");
  expect(entry.id().empty() || consume_record(entry.id()).state() == ConsumeRecord::IN_INBOX,
         "is unknown to the consume records");
  if (entry.state() != InboxEntry::BEHIND && entry.state() != InboxEntry::GAP) return;
  const ConsumeRecord awaited = consume_record(entry.waits_for());
  expect(std::count(awaited.waiters().begin(), awaited.waiters().end(), slot.serial) == 1 &&
             awaited.state() == (entry.state() == InboxEntry::GAP ? ConsumeRecord::EXPECTED
                                                                  : ConsumeRecord::IN_INBOX),
         "would never be woken by its predecessor");
}

}  // namespace

void AuditInbox(Audit& audit) {
  std::map<SubscriptionId, Tally> tallies;
  audit.Each(SubscriptionRange(), [&](std::string_view key, const SubscriptionRecord& record) {
    tallies[ParseSubscriptionKey(key)].record = record;
  });
  uint64_t entries = 0;
  uint64_t with_id = 0;
  uint64_t ranked = 0;
  audit.Each(EntryRange(), [&](std::string_view key, const InboxEntry& entry) {
    const InboxSlot slot = ParseInboxKey(key);
    Tally& tally = tallies[slot.subscription];
    ++tally.counts[entry.state()];
    tally.bytes += entry.bytes();
    ++entries;
    with_id += entry.id().empty() ? 0 : 1;
    ranked += IsRanked(entry.state()) ? 1 : 0;
    CheckEntry(audit, tally.record, slot, entry);
  });
  for (auto& [id, tally] : tallies) {
    const std::string where = "in the inbox of " + tally.record.queue();
    audit.ExpectCount("bytes " + where, tally.record.bytes(), tally.bytes);
    for (int state = 0; state < tally.record.counts_size(); ++state) {
      audit.ExpectCount("messages of one state " + where, tally.record.counts(state),
                        tally.counts[state]);
    }
  }

  // Each entry has been shown to have its own of these, so any more are strays.
  const auto sum = [&](auto range, auto weight) {
    uint64_t total = 0;
    audit.Each(std::move(range),
               [&](std::string_view, const auto& record) { total += weight(record); });
    return total;
  };
  const auto one = [](const auto& /*record*/) { return 1; };
  audit.ExpectCount("inbox messages", entries, sum(InboxRange(), one));
  audit.ExpectCount("ordered inbox messages", ranked, sum(RankRange(), one));
  audit.ExpectCount("ids in the inbox", with_id,
                    sum(ConsumeRange(), [](const ConsumeRecord& record) {
                      return record.state() == ConsumeRecord::IN_INBOX ? 1 : 0;
                    }));
  audit.ExpectCount(
      "open gaps",
      sum(StrandRange(), [](const StrandRecord& strand) { return strand.open_gaps(); }),
      sum(GapRange(), one));
}

}  // namespace rr::storage
