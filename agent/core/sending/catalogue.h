// What is kept about outbox messages beside the messages themselves: the ledger's counts, each
// application's usage, and the indexes by ttl, delay, replace_key and `droppable`.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "agent/core/turn.h"

namespace rr {

// Reading the message again is needed to take it out only if this holds.
inline bool IsIndexed(const storage::OutboxRecord& message) {
  return message.expires() != 0 || message.due() != 0 || message.droppable() ||
         !message.replace_key().empty();
}

class Catalogue {
 public:
  // One application's. It lives as long as the application has messages.
  struct Usage {
    uint64_t bytes = 0;
    bool changed = false;
  };

  explicit Catalogue(Turn& turn) : turn_(turn) {}

  void Add(storage::Slot slot, const storage::OutboxRecord& message);
  void Uncount(Usage& usage, size_t body_bytes) { Count(usage, body_bytes, -1); }
  void Unindex(storage::Slot slot, const storage::OutboxRecord& message);
  // Puts the turn's changes of usage into its batch.
  void Flush();

  Usage& UsageOf(const std::string& application);
  std::optional<storage::Slot> Newest(storage::ScopedName replace_key);

  // Takes a bounded number of the timers that are due off their index, and visits their messages.
  // A visit returns whether to go on.
  void FireTimers(storage::Timer timer, absl::FunctionRef<bool(storage::Slot)> visit);
  Deadline NextDeadline() const {
    return Earlier(Due(storage::Timer::kExpiry), Due(storage::Timer::kDelay));
  }

  // Visits droppable messages in the order of dropping, while `visit` returns true.
  void EachDroppable(absl::FunctionRef<bool(storage::Slot)> visit);

 private:
  void Count(Usage& usage, size_t body_bytes, int change);
  Deadline Due(storage::Timer timer) const;

  Turn& turn_;
  std::map<std::string, Usage, std::less<>> usages_;
  // No index has an entry before these.
  std::map<storage::Timer, Deadline> soonest_ = {{storage::Timer::kExpiry, Stamp()},
                                                 {storage::Timer::kDelay, Stamp()}};
  storage::Slot first_droppable_;
};

}  // namespace rr
