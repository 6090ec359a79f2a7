// The messages that have been published on a channel and not yet confirmed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "agent/core/sending/catalogue.h"
#include "storage/keys.h"

namespace rr {

struct InFlight {
  storage::Slot slot;
  storage::Place place;
  size_t body_bytes = 0;
  Catalogue::Usage* usage = nullptr;
  bool indexed = false;
  Stamp sent_at;
  // Little else was in flight when it was sent.
  bool unqueued = false;
  // Equal for messages that take the same way out.
  size_t route = 0;
  std::optional<uint64_t> introduction;
  // Read from its lane, not from a line of held messages.
  bool from_lane = false;
  // The obstacle whose credit it used, if any.
  std::string credit;
  // Why the broker sent it back, if it did.
  std::optional<std::string> returned;

  // Roughly.
  size_t wire_bytes() const { return body_bytes + 200; }
};

class Window {
 public:
  static constexpr size_t kMaxMessages = 4096;

  // The first and the last of a line's messages in flight.
  struct Span {
    const InFlight& first;
    const InFlight& last;
  };

  bool empty() const { return by_tag_.empty(); }
  size_t size() const { return by_tag_.size(); }
  size_t bytes() const { return bytes_; }
  // The message that takes the window past `max_bytes` is the last to be let in.
  bool HasRoom(size_t max_bytes) const { return size() < kMaxMessages && bytes_ < max_bytes; }

  // Gives the message the next delivery tag.
  void Add(InFlight message);
  void MarkReturned(uint64_t serial, std::string reason);
  // Removes the oldest message that the confirm covers, if one is left.
  std::optional<InFlight> TakeConfirmed(uint64_t tag, bool multiple);
  // Removes everything, for a channel that is gone. Tags start again from 1.
  std::vector<InFlight> TakeAll();

  bool Contains(storage::Place place) const { return tag_by_place_.contains(place); }
  std::optional<Span> SpanOf(storage::LineId line) const;
  std::vector<const InFlight*> MessagesOf(storage::LineId line) const;
  // The lowest serial in flight that was read from the lane.
  std::optional<uint64_t> Oldest(uint32_t lane) const;

 private:
  absl::btree_map<uint64_t, InFlight> by_tag_;
  absl::btree_map<storage::Place, uint64_t> tag_by_place_;
  absl::btree_set<storage::Slot> from_lanes_;
  uint64_t last_tag_ = 0;
  size_t bytes_ = 0;
};

}  // namespace rr
