#include "storage/keys.h"

#include <algorithm>
#include <utility>

#include "storage/key_codec.h"
#include "storage/key_spaces.h"

namespace rr::storage {
namespace {

// Above every key: none starts with this byte, which UTF-8 never uses.
constexpr std::string_view kEnd = "\xff";

uint64_t Value(LineId line) { return static_cast<uint64_t>(line); }

}  // namespace

Place PlaceOf(Slot slot, const OutboxRecord& message) {
  if (!message.has_link()) return {LineId{slot.serial}, 1};
  return {LineId{message.link().line()}, message.link().position()};
}

Key<Ledger> LedgerKey() { return {Family::kMeta, "ledger"}; }
Key<Topology> TopologyKey() { return {Family::kMeta, "topology"}; }

Key<StateRecord> StateKey(ScopedName key) {
  return {Family::kState, KeyWriter().Name(key.application).Rest(key.name).Take()};
}
Range<StateRecord> StateRange() { return {Family::kState, "", std::string(kEnd)}; }
Range<StateRecord> StateRange(ScopedName prefix) {
  return Prefixed<StateRecord>(Family::kState, StateKey(prefix).bytes);
}
ScopedName ParseStateKey(std::string_view key) {
  KeyReader reader(key);
  return {reader.Name(), reader.Rest()};
}

Key<OutboxRecord> OutboxKey(Slot slot) {
  return {Family::kOutbox, KeyWriter(static_cast<char>(slot.lane)).Number(slot.serial).Take()};
}
Range<OutboxRecord> OutboxRange() { return {Family::kOutbox, "", std::string(kEnd)}; }
Range<OutboxRecord> OutboxRange(Slot from) { return FromNumber(OutboxKey(from)); }
Slot ParseOutboxKey(std::string_view key) {
  KeyReader reader(key);
  return {reader.Byte(), reader.Number()};
}

Key<ChainRecord> ChainKey(ScopedName group) {
  return {Family::kChains, KeyWriter(kChainTag).Name(group.application).Rest(group.name).Take()};
}
Range<ChainRecord> ChainRange() { return Tagged<ChainRecord>(Family::kChains, kChainTag); }
ScopedName ParseChainKey(std::string_view key) { return ParseStateKey(key.substr(1)); }

Key<ChainRecord> HandoverKey(LineId line, std::string_view run) {
  return {Family::kChains, KeyWriter(kHandoverTag).Number(Value(line)).Rest(run).Take()};
}
Range<ChainRecord> HandoverRange() { return Tagged<ChainRecord>(Family::kChains, kHandoverTag); }

Key<LineRecord> LineKey(LineId line) {
  return {Family::kChains, KeyWriter(kLineTag).Number(Value(line)).Take()};
}
Range<LineRecord> LineRange() { return Tagged<LineRecord>(Family::kChains, kLineTag); }

Key<HoldRecord> HoldKey(Place place) {
  return {Family::kChains,
          KeyWriter(kHoldTag).Number(Value(place.line)).Number(place.position).Take()};
}
Range<HoldRecord> HoldRange() { return Tagged<HoldRecord>(Family::kChains, kHoldTag); }
Range<HoldRecord> HoldRange(Place from) { return FromNumber(HoldKey(from)); }
Place ParseHoldKey(std::string_view key) {
  KeyReader reader(key.substr(1));
  return {LineId{reader.Number()}, reader.Number()};
}

std::string ObstacleName(const Obstacle& obstacle) {
  return KeyWriter(static_cast<char>(obstacle.kind()))
      .Sized(obstacle.exchange())
      .Sized(obstacle.routing_key())
      .Number(obstacle.serial())
      .Take();
}

Key<Obstacle> TicketKey(const Obstacle& obstacle, LineId line) {
  return {Family::kChains,
          KeyWriter(kTicketTag).Rest(ObstacleName(obstacle)).Number(Value(line)).Take()};
}
Range<Obstacle> TicketRange() { return Tagged<Obstacle>(Family::kChains, kTicketTag); }
Range<Obstacle> TicketRange(const Obstacle& obstacle, LineId from) {
  return FromNumber(TicketKey(obstacle, from));
}
Range<Obstacle> TicketRangeAfter(const Obstacle& obstacle) {
  return {Family::kChains, TicketRange(obstacle, LineId{}).end, TicketRange().end};
}

LineId ParseLine(std::string_view key) {
  key.remove_prefix(key.size() - std::min(key.size(), sizeof(uint64_t)));
  return LineId{KeyReader(key).Number()};
}

Key<SlotRecord> TimerKey(Timer timer, uint64_t stamp, uint64_t serial) {
  return {Family::kChains, KeyWriter(static_cast<char>(timer)).Number(stamp).Number(serial).Take()};
}
Range<SlotRecord> TimerRange(Timer timer, uint64_t from_stamp) {
  return FromNumber(TimerKey(timer, from_stamp, 0), 2);
}
uint64_t ParseTimerStamp(std::string_view key) { return KeyReader(key.substr(1)).Number(); }

Key<SlotRecord> ReplaceKey(ScopedName key) {
  return {Family::kChains, KeyWriter(kReplaceTag).Name(key.application).Rest(key.name).Take()};
}
Range<SlotRecord> ReplaceRange() { return Tagged<SlotRecord>(Family::kChains, kReplaceTag); }

Key<SlotRecord> DroppableKey(Slot slot) {
  return {Family::kChains, KeyWriter(kDroppableTag).Number(slot.lane).Number(slot.serial).Take()};
}
Range<SlotRecord> DroppableRange(Slot from) { return FromNumber(DroppableKey(from), 2); }

Key<UsageRecord> UsageKey(std::string_view application) {
  return {Family::kMeta, KeyWriter(kUsageTag).Rest(application).Take()};
}
Range<UsageRecord> UsageRange() { return Tagged<UsageRecord>(Family::kMeta, kUsageTag); }

Key<IdempotencyRecord> IdempotencyKey(ScopedName key) {
  return {Family::kHistory, KeyWriter(kIdempotencyTag).Name(key.application).Rest(key.name).Take()};
}
Range<IdempotencyRecord> IdempotencyRange() {
  return Tagged<IdempotencyRecord>(Family::kHistory, kIdempotencyTag);
}

Key<ExpiryPage> ExpiryKey(ExpiryPage::Kind kind, uint64_t stamp, uint64_t number) {
  return {Family::kHistory, KeyWriter(kExpiryTag).Byte(kind).Number(stamp).Number(number).Take()};
}
Range<ExpiryPage> ExpiryRange(ExpiryPage::Kind kind) {
  return Prefixed<ExpiryPage>(Family::kHistory, KeyWriter(kExpiryTag).Byte(kind).Take());
}
uint64_t ParseExpiryStamp(std::string_view key) { return KeyReader(key.substr(2)).Number(); }

}  // namespace rr::storage
