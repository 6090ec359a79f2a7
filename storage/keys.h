// The keys in a store, but for the inbox's. A key's type names the record stored under it, so the
// two cannot be mismatched. Integers are big-endian, so keys sort by them.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "storage/family.h"
#include "storage/records.pb.h"

namespace rr::storage {

template <class Record>
struct Key {
  Family family;
  std::string bytes;
};

// The keys in [begin, end).
template <class Record>
struct Range {
  Family family;
  std::string begin;
  std::string end;
};

inline constexpr uint32_t kLanes = 10;

// A message's place in the outbox. There is a lane for each priority; serials count the store's
// messages in commit order, from 1.
struct Slot {
  uint32_t lane = 0;
  uint64_t serial = 0;
  auto operator<=>(const Slot&) const = default;
};

// Names a chain, or an ungrouped message, by the serial of its first message.
enum class LineId : uint64_t {};

// A message's place in its line.
struct Place {
  LineId line{};
  uint64_t position = 0;
  auto operator<=>(const Place&) const = default;
};

Place PlaceOf(Slot slot, const OutboxRecord& message);

// An application's name, which holds no NUL, and a name of its choosing.
struct ScopedName {
  std::string_view application;
  std::string_view name;
};

Key<Ledger> LedgerKey();
Key<Topology> TopologyKey();

Key<StateRecord> StateKey(ScopedName key);
Range<StateRecord> StateRange();
Range<StateRecord> StateRange(ScopedName prefix);
ScopedName ParseStateKey(std::string_view key);

Key<OutboxRecord> OutboxKey(Slot slot);
Range<OutboxRecord> OutboxRange();
// The rest of a lane.
Range<OutboxRecord> OutboxRange(Slot from);
Slot ParseOutboxKey(std::string_view key);

Key<ChainRecord> ChainKey(ScopedName group);
Range<ChainRecord> ChainRange();
ScopedName ParseChainKey(std::string_view key);

Key<ChainRecord> HandoverKey(LineId line, std::string_view run);
Range<ChainRecord> HandoverRange();

Key<LineRecord> LineKey(LineId line);
Range<LineRecord> LineRange();

Key<HoldRecord> HoldKey(Place place);
Range<HoldRecord> HoldRange();
// The rest of a line.
Range<HoldRecord> HoldRange(Place from);
Place ParseHoldKey(std::string_view key);

// Equal for equal obstacles alone, and never the start of another's.
std::string ObstacleName(const Obstacle& obstacle);

// A ticket lists a line under the obstacle that it waits for.
Key<Obstacle> TicketKey(const Obstacle& obstacle, LineId line);
Range<Obstacle> TicketRange();
// The rest of an obstacle's tickets.
Range<Obstacle> TicketRange(const Obstacle& obstacle, LineId from);
// The tickets of every later obstacle.
Range<Obstacle> TicketRangeAfter(const Obstacle& obstacle);

// The line in a line's key or a ticket's.
LineId ParseLine(std::string_view key);

// The indexes of messages with a ttl, a delay, a replace_key or `droppable`.
enum class Timer : char { kExpiry = 'e', kDelay = 'd' };
Key<SlotRecord> TimerKey(Timer timer, uint64_t stamp, uint64_t serial);
Range<SlotRecord> TimerRange(Timer timer, uint64_t from_stamp = 0);
uint64_t ParseTimerStamp(std::string_view key);
Key<SlotRecord> ReplaceKey(ScopedName key);
Range<SlotRecord> ReplaceRange();
Key<SlotRecord> DroppableKey(Slot slot);
// In the order of dropping.
Range<SlotRecord> DroppableRange(Slot from = {});
inline Slot SlotOf(const SlotRecord& record) { return {record.lane(), record.serial()}; }

// What a message counts for against the cap and its application's quota, beyond its body.
inline constexpr uint64_t kMessageOverhead = 32;
Key<UsageRecord> UsageKey(std::string_view application);
Range<UsageRecord> UsageRange();

Key<IdempotencyRecord> IdempotencyKey(ScopedName key);
Range<IdempotencyRecord> IdempotencyRange();

Key<ExpiryPage> ExpiryKey(ExpiryPage::Kind kind, uint64_t stamp, uint64_t number);
// The pages of a kind, oldest first.
Range<ExpiryPage> ExpiryRange(ExpiryPage::Kind kind);
uint64_t ParseExpiryStamp(std::string_view key);

}  // namespace rr::storage
