#include "agent/core/sending/holds.h"

#include <algorithm>

#include "storage/outbox_rules.h"

namespace rr {

using storage::HoldKey;
using storage::HoldRecord;
using storage::LineId;
using storage::LineKey;
using storage::LineRecord;
using storage::Place;

std::optional<LineRecord> Holds::Line(LineId line) {
  // As a rule nothing is held, and then no message pays for a lookup.
  if (turn_.ledger.outbox().held() == 0) return std::nullopt;
  return turn_.batch.Get(LineKey(line));
}

void Holds::Count(const HoldRecord& hold, int change) {
  storage::CountHold(hold, change, *turn_.ledger.mutable_outbox());
}

Holds::Held Holds::Add(storage::Slot slot, Place place) {
  LineRecord line = Line(place.line).value_or(LineRecord());
  if (line.count() > 0) {
    if (std::optional<Held> known = Find(place)) return *std::move(known);
  }
  line.set_first_position(line.count() == 0 ? place.position
                                            : std::min(line.first_position(), place.position));
  line.set_count(line.count() + 1);
  turn_.batch.Put(LineKey(place.line), line);

  Held held{place};
  held.record.set_lane(slot.lane);
  held.record.set_serial(slot.serial);
  turn_.batch.Put(HoldKey(place), held.record);
  Count(held.record, +1);
  return held;
}

void Holds::Update(const Held& held) {
  const std::optional<HoldRecord> old = turn_.batch.Get(HoldKey(held.place));
  if (!old || old->SerializeAsString() == held.record.SerializeAsString()) return;
  Count(*old, -1);
  Count(held.record, +1);
  turn_.batch.Put(HoldKey(held.place), held.record);
}

bool Holds::Remove(Place place) {
  std::optional<LineRecord> line = Line(place.line);
  if (!line) return false;
  const std::optional<HoldRecord> hold = turn_.batch.Get(HoldKey(place));
  if (!hold) return true;
  turn_.batch.Delete(HoldKey(place));
  Count(*hold, -1);

  if (line->count() == 1) {
    if (line->has_obstacle()) turn_.batch.Delete(storage::TicketKey(line->obstacle(), place.line));
    turn_.batch.Delete(LineKey(place.line));
    return false;
  }
  line->set_count(line->count() - 1);
  if (place.position == line->first_position()) line->set_first_position(place.position + 1);
  turn_.batch.Put(LineKey(place.line), *line);
  return true;
}

void Holds::WaitFor(LineId id, const storage::Obstacle* obstacle) {
  std::optional<LineRecord> line = Line(id);
  if (!line) return;
  const std::string before = line->has_obstacle() ? ObstacleName(line->obstacle()) : "";
  if (before == (obstacle != nullptr ? ObstacleName(*obstacle) : "")) return;

  if (line->has_obstacle()) turn_.batch.Delete(storage::TicketKey(line->obstacle(), id));
  line->clear_obstacle();
  if (obstacle != nullptr) {
    *line->mutable_obstacle() = *obstacle;
    turn_.batch.Put(storage::TicketKey(*obstacle, id), *obstacle);
  }
  turn_.batch.Put(LineKey(id), *line);
}

std::optional<Holds::Held> Holds::Find(Place place) {
  std::optional<HoldRecord> record = turn_.batch.Get(HoldKey(place));
  if (!record) return std::nullopt;
  return Held{place, *std::move(record)};
}

std::optional<Holds::Held> Holds::First(LineId id) {
  std::optional<LineRecord> line = Line(id);
  if (!line) return std::nullopt;
  std::optional<Held> first = After({id, line->first_position() - 1});
  if (first && first->place.position > line->first_position()) {
    // Spares the next call the deletions that this one stepped over.
    line->set_first_position(first->place.position);
    turn_.batch.Put(LineKey(id), *line);
  }
  return first;
}

std::optional<Holds::Held> Holds::After(Place place) {
  auto cursor = turn_.batch.Scan(storage::HoldRange({place.line, place.position + 1}));
  if (!cursor.Next()) return std::nullopt;
  return Held{storage::ParseHoldKey(cursor.key()), cursor.record()};
}

}  // namespace rr
