// The stored index of outbox messages that cannot go when their turn comes.
//
// A held message stays where it is and gets a hold, so its lane can move on. Holds form lines, one
// for each chain or ungrouped message, and each line has a ticket under the obstacle that it waits
// for. So any number of messages can wait at no cost in memory, and none is looked at again until
// its obstacle clears.
#pragma once

#include <optional>

#include "agent/core/turn.h"

namespace rr {

class Holds {
 public:
  struct Held {
    storage::Place place;
    storage::HoldRecord record;

    storage::Slot slot() const { return {record.lane(), record.serial()}; }
  };

  explicit Holds(Turn& turn) : turn_(turn) {}

  bool HasLine(storage::LineId line) { return Line(line).has_value(); }

  // Returns the message's hold, after making one if it has none. A new line needs WaitFor next.
  Held Add(storage::Slot slot, storage::Place place);
  // Stores a change to a hold, if there is one.
  void Update(const Held& held);
  // Removes the message's hold, if it has one. Returns whether its line has others.
  bool Remove(storage::Place place);

  // With no obstacle, the line waits for an operator or a delay.
  void WaitFor(storage::LineId id, const storage::Obstacle* obstacle);

  std::optional<Held> Find(storage::Place place);
  std::optional<Held> First(storage::LineId id);
  std::optional<Held> After(storage::Place place);

 private:
  std::optional<storage::LineRecord> Line(storage::LineId line);
  void Count(const storage::HoldRecord& hold, int change);

  Turn& turn_;
};

}  // namespace rr
