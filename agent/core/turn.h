// What every part of the core works on: the batch being built, and the effects that wait for it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "agent/core/link_messages.h"
#include "agent/core/options.h"
#include "base/backoff.h"
#include "storage/batch.h"
#include "storage/message_id.h"
#include "storage/store_clock.h"

namespace rr {

using storage::Stamp;
using Random = std::function<uint64_t()>;

// When something is next due, if ever.
using Deadline = std::optional<Stamp>;

inline Deadline Earlier(Deadline a, Deadline b) { return !a || (b && *b < *a) ? b : a; }

struct Turn {
  Turn(storage::Store& store, const CoreOptions& options, Random random)
      : options(options),
        random(std::move(random)),
        batch(store),
        ledger(batch.Get(storage::LedgerKey()).value_or(storage::Ledger())) {
    ledger.mutable_lane_floors()->Resize(storage::kLanes, 0);
    ledger.mutable_lane_ends()->Resize(storage::kLanes, 0);
  }

  Backoff NewBackoff() const { return {std::chrono::seconds(1), options.max_retry_delay}; }
  Stamp After(Backoff& backoff) const { return now + backoff.Next(random()); }
  bool IsDue(Deadline deadline) const { return deadline && *deadline <= now; }

  uint64_t NewNumber() {
    ledger.set_last_number(ledger.last_number() + 1);
    return ledger.last_number();
  }

  const CoreOptions& options;
  const Random random;
  // Starts this run's message ids and receipts.
  const std::string run = NewRun(random);

  storage::Batch batch;
  // Goes into every batch that changes anything else.
  storage::Ledger ledger;
  // Set by a change that someone will be told of. Other changes can be lost without harm.
  bool must_sync = false;
  std::vector<LinkCommand> commands;
  uint64_t last_epoch = 0;

  Stamp now;
  int64_t wall_time = 0;
};

}  // namespace rr
