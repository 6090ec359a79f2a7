// The keys of the receiving half.
#pragma once

#include "storage/keys.h"

namespace rr::storage {

enum class SubscriptionId : uint64_t {};

// An inbox message. Serials rise in order of arrival.
struct InboxSlot {
  SubscriptionId subscription{};
  uint64_t serial = 0;
};

// What an operator calls the message: its id, or failing that "#" and its serial.
inline std::string InboxName(InboxSlot slot, const InboxEntry& entry) {
  return entry.id().empty() ? "#" + std::to_string(slot.serial) : entry.id();
}

// An inbox message's place among those of its state.
struct Rank {
  InboxSlot slot;
  InboxEntry::State state{};
  uint64_t rank = 0;
};

// None is longer than 65,535 bytes.
struct ConsumeName {
  std::string_view application;
  std::string_view queue;
  std::string_view producer;
  std::string_view id;
};

struct StrandName {
  SubscriptionId subscription{};
  int64_t chain = 0;
  std::string run;
};

Key<SubscriptionRecord> SubscriptionKey(SubscriptionId id);
Range<SubscriptionRecord> SubscriptionRange();
SubscriptionId ParseSubscriptionKey(std::string_view key);

Key<InboxRecord> InboxKey(InboxSlot slot);
Range<InboxRecord> InboxRange();
Key<InboxEntry> EntryKey(InboxSlot slot);
// This entry and all later ones, of any subscription.
Range<InboxEntry> EntryRange(InboxSlot from = {});
// For a message's key or an entry's.
InboxSlot ParseInboxKey(std::string_view key);

// Only the states that are taken in order have ranks.
constexpr bool IsRanked(InboxEntry::State state) {
  return state != InboxEntry::BEHIND && state != InboxEntry::FAILED;
}
Key<Nothing> RankKey(const Rank& rank);
Range<Nothing> RankRange();
Range<Nothing> RankRange(SubscriptionId subscription, InboxEntry::State state, uint64_t from);
Rank ParseRankKey(std::string_view key);

// The other records under these keys stand for messages that are expected or still in the inbox.
inline bool IsFinished(const ConsumeRecord& record) {
  return record.state() == ConsumeRecord::CONSUMED || record.state() == ConsumeRecord::SKIPPED;
}
Key<ConsumeRecord> ConsumeKey(const ConsumeName& name);
Range<ConsumeRecord> ConsumeRange();
ConsumeName ParseConsumeKey(std::string_view key);

Key<StrandRecord> StrandKey(const StrandName& name);
Range<StrandRecord> StrandRange();
// The strands of one chain.
Range<StrandRecord> StrandRange(SubscriptionId subscription, int64_t chain);
StrandName ParseStrandKey(std::string_view key);

// Lists a message, by its position, whose predecessor has not come.
Key<GapRecord> GapKey(const StrandName& strand, uint64_t position);
Range<GapRecord> GapRange();
Range<GapRecord> GapRange(const StrandName& strand, uint64_t from_position);

}  // namespace rr::storage
