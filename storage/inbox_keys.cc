#include "storage/inbox_keys.h"

#include "storage/key_spaces.h"

namespace rr::storage {
namespace {

KeyWriter Within(char tag, SubscriptionId subscription) {
  KeyWriter key(tag);
  key.Number(static_cast<uint64_t>(subscription));
  return key;
}

KeyWriter Within(char tag, const StrandName& strand) {
  KeyWriter key = Within(tag, strand.subscription);
  key.Number(strand.chain).Sized(strand.run);
  return key;
}

KeyReader PastTag(std::string_view key) { return KeyReader(key.substr(1)); }

}  // namespace

Key<SubscriptionRecord> SubscriptionKey(SubscriptionId id) {
  return {Family::kMeta, Within(kSubscriptionTag, id).Take()};
}
Range<SubscriptionRecord> SubscriptionRange() {
  return Tagged<SubscriptionRecord>(Family::kMeta, kSubscriptionTag);
}
SubscriptionId ParseSubscriptionKey(std::string_view key) {
  return SubscriptionId{PastTag(key).Number()};
}

Key<InboxRecord> InboxKey(InboxSlot slot) {
  return {Family::kInbox, Within(kMessageTag, slot.subscription).Number(slot.serial).Take()};
}
Range<InboxRecord> InboxRange() { return Tagged<InboxRecord>(Family::kInbox, kMessageTag); }
Key<InboxEntry> EntryKey(InboxSlot slot) {
  return {Family::kInbox, Within(kEntryTag, slot.subscription).Number(slot.serial).Take()};
}
Range<InboxEntry> EntryRange(InboxSlot from) { return FromNumber(EntryKey(from), 2); }
InboxSlot ParseInboxKey(std::string_view key) {
  KeyReader reader = PastTag(key);
  return {SubscriptionId{reader.Number()}, reader.Number()};
}

Key<Nothing> RankKey(const Rank& rank) {
  KeyWriter key = Within(kRankTag, rank.slot.subscription);
  return {Family::kInbox, key.Byte(rank.state).Number(rank.rank).Number(rank.slot.serial).Take()};
}
Range<Nothing> RankRange() { return Tagged<Nothing>(Family::kInbox, kRankTag); }
Range<Nothing> RankRange(SubscriptionId subscription, InboxEntry::State state, uint64_t from) {
  return FromNumber(RankKey({{subscription, 0}, state, from}), 2);
}
Rank ParseRankKey(std::string_view key) {
  KeyReader reader = PastTag(key);
  Rank rank{{SubscriptionId{reader.Number()}},
            static_cast<InboxEntry::State>(reader.Byte()),
            reader.Number()};
  rank.slot.serial = reader.Number();
  return rank;
}

Key<ConsumeRecord> ConsumeKey(const ConsumeName& name) {
  KeyWriter key(kConsumeTag);
  key.Name(name.application).Sized(name.queue).Sized(name.producer).Rest(name.id);
  return {Family::kHistory, key.Take()};
}
Range<ConsumeRecord> ConsumeRange() { return Tagged<ConsumeRecord>(Family::kHistory, kConsumeTag); }
ConsumeName ParseConsumeKey(std::string_view key) {
  KeyReader reader = PastTag(key);
  return {reader.Name(), reader.Sized(), reader.Sized(), reader.Rest()};
}

Key<StrandRecord> StrandKey(const StrandName& name) {
  return {Family::kChains, Within(kStrandTag, name).Take()};
}
Range<StrandRecord> StrandRange() { return Tagged<StrandRecord>(Family::kChains, kStrandTag); }
Range<StrandRecord> StrandRange(SubscriptionId subscription, int64_t chain) {
  return Prefixed<StrandRecord>(Family::kChains,
                                Within(kStrandTag, subscription).Number(chain).Take());
}
StrandName ParseStrandKey(std::string_view key) {
  KeyReader reader = PastTag(key);
  return {SubscriptionId{reader.Number()}, static_cast<int64_t>(reader.Number()),
          std::string(reader.Sized())};
}

Key<GapRecord> GapKey(const StrandName& strand, uint64_t position) {
  return {Family::kChains, Within(kGapTag, strand).Number(position).Take()};
}
Range<GapRecord> GapRange() { return Tagged<GapRecord>(Family::kChains, kGapTag); }
Range<GapRecord> GapRange(const StrandName& strand, uint64_t from_position) {
  return FromNumber(GapKey(strand, from_position));
}

}  // namespace rr::storage
