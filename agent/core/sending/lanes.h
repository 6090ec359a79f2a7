// Reads the outbox in sending order: the highest priority first, and commit order within it.
#pragma once

#include <array>
#include <optional>

#include "agent/core/sending/window.h"
#include "agent/core/turn.h"

namespace rr {

struct Queued {
  storage::Slot slot;
  storage::OutboxRecord message;
};

inline storage::Place PlaceOf(const Queued& queued) {
  return storage::PlaceOf(queued.slot, queued.message);
}

// Whether a lane from `lowest_lane` up has yet to get past a message as old as `serial`.
bool IsAnyLaneBehind(const storage::Ledger& ledger, uint32_t lowest_lane, uint64_t serial);

class Lanes {
 public:
  explicit Lanes(Turn& turn) : turn_(turn) {}

  // The same message comes again unless it is passed.
  std::optional<Queued> Peek();
  void Pass(storage::Slot slot);
  // Ends a run of reads. Call before the batch is written.
  void Rest() { cursor_.reset(); }

  // Moves the ledger's floors up to the oldest messages that are in flight or unread.
  void RaiseFloors(const Window& window);
  // Goes back to the floors.
  void Rewind() { unread_.fill(0); }

 private:
  uint64_t Unread(uint32_t lane) const;

  Turn& turn_;
  std::array<uint64_t, storage::kLanes> unread_{};
  std::optional<storage::Cursor<storage::OutboxRecord>> cursor_;
  // Where the cursor stands.
  storage::Slot at_;
};

}  // namespace rr
