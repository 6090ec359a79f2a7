// Removes records that have outlived their period, or their share of the cap, oldest first.
//
// A record is listed when it is made. A turn's listings share one page, so listing costs one
// ascending write, and finding the oldest costs no search.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "agent/core/turn.h"
#include "storage/inbox_keys.h"

namespace rr {

class Retention {
 public:
  using Kind = storage::ExpiryPage::Kind;

  explicit Retention(Turn& turn);

  // `value_bytes` is about what the record's value takes.
  void List(Kind kind, const std::string& key, size_t value_bytes);
  // Puts the turn's listings into its batch.
  void Flush();

  // Does a bounded slice of what is due.
  void Sweep();
  Deadline NextDeadline() const;

  // The stamp of the oldest listing.
  Deadline Oldest(Kind kind) const { return queues_[kind].oldest; }

 private:
  struct Queue {
    Duration period{};
    uint64_t max_bytes = 0;
    Deadline oldest;
    // No page is below this key.
    std::string floor;
    bool sweeping = false;
    // Since the last Sweep.
    size_t listed = 0;
    // Being over its share is no reason to sweep until the store has moved on from this.
    std::optional<uint64_t> stuck_at;
  };

  bool IsOverShare(Kind kind) const;
  uint64_t Progress() const;
  // Returns how many records it dealt with.
  size_t SweepPages(Kind kind, size_t budget);
  // Deletes the record, or says from when to count its age instead.
  Deadline Expire(Kind kind, const std::string& key, Stamp listed);
  bool IsInUse(const storage::ChainRecord& head);
  bool IsInUse(const std::string& key, const storage::StrandRecord& strand);
  void List(Kind kind, Stamp stamp, const std::string& key, size_t bytes);

  Turn& turn_;
  std::array<Queue, storage::ExpiryPage::Kind_ARRAYSIZE> queues_;
  std::map<std::pair<Kind, Stamp>, storage::ExpiryPage> pages_;
};

}  // namespace rr
