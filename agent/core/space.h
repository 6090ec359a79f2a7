// Keeps the data directory under its cap, and gets space back.
//
// Two sizes matter. What is live decides whether a commit has room, so room returns as soon as
// messages leave. The directory also holds dead records, the log and compaction's work; the last
// quarter of the cap is for those, and a commit waits for a compaction rather than overrun it.
#pragma once

#include <cstdint>
#include <string>

#include "agent/core/receiving/subscriptions.h"
#include "agent/core/turn.h"
#include "storage/disk.h"

namespace rr {

class Space {
 public:
  enum class Claim : uint8_t {
    kOrdinary,
    // A commit with acks, and the inbox. They keep a full store moving, so a part is kept for them.
    kReserve,
  };

  Space(Turn& turn, const storage::Store& store, Subscriptions& subscriptions);

  // By how many bytes a claim of this size would pass what may be live. These two may wait for a
  // compaction.
  uint64_t Shortfall(uint64_t bytes, Claim claim);
  bool FitsDirectory(uint64_t bytes, Claim claim);
  MaybeError CheckFileSystem(uint64_t bytes, Claim claim);
  uint64_t Room(Claim claim) const;
  api::Error Refuse();
  void OnAccepted(uint64_t key_bytes, Claim claim);

  // About what the application's keys take.
  uint64_t StateBytesOf(const std::string& application) const;
  // A quota has been met, so deleted keys should stop counting.
  void Squeeze();

  // Call after a batch has been written.
  void Advance();
  Deadline NextDeadline() const { return check_at_; }
  void Report(api::StoreStatus& status);

 private:
  // The greater it is, the smaller a gain is worth a compaction.
  enum class Need : uint8_t { kNone, kPressed, kUrgent };

  uint64_t Percent(uint64_t percent) const { return turn_.options.max_store_bytes / 100 * percent; }
  uint64_t LiveBytesOf(storage::Family family) const;
  uint64_t LiveBytes() const;
  uint64_t DiskNeededFor(uint64_t bytes) const;
  api::Error NoteRefusal(api::Error error);
  void Measure();
  bool HasDeadKeys(storage::Family family) const;
  // Starts on one family that is worth it, if there is one.
  bool Reclaim(Need need);

  Turn& turn_;
  Subscriptions& subscriptions_;
  storage::Disk disk_;
  // As last measured.
  storage::Disk::Usage usage_;
  uint64_t other_families_ = 0;
  uint64_t written_before_ = 0;
  Stamp measured_at_;
  uint64_t unmeasured_keys_ = 0;

  Deadline check_at_ = Stamp();
  bool refusing_ = false;
  bool squeezed_ = false;
};

}  // namespace rr
