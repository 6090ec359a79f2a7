// What a store takes on the disk, and getting it back.
//
// A deletion frees nothing until a compaction meets it, and an idle RocksDB starts none. So this
// compacts, when asked, just the ground where records have been deleted.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <future>

#include "storage/keys.h"
#include "storage/store.h"

namespace rr::storage {

// Must not outlive its store.
class Disk {
 public:
  struct Usage {
    uint64_t directory = 0;
    // On its file system.
    uint64_t free = 0;
  };

  explicit Disk(const Store& store) : engine_(*store.engine_) {}
  ~Disk();

  // Lists the directory.
  Usage Measure() const;
  // Tables and write buffers, dead records included.
  uint64_t BytesOf(Family family) const;
  uint64_t TableBytesOf(Family family) const;
  uint64_t BytesOf(const Range<StateRecord>& range) const;
  uint64_t written_bytes() const;
  // The size of a write buffer and of a table file.
  uint64_t unit() const;

  // Whether at least this share of the family's records has been deleted since it was last
  // reclaimed. Deletions from before the store was opened count as one.
  bool HasDeletions(Family family, double share) const;

  // Starts compacting in the background. Only when it is not busy.
  void Reclaim(Family family);
  bool is_busy() const;
  // Waits for that, or for a moment of RocksDB's own background work. False if there was neither.
  bool Wait() const;

 private:
  Engine& engine_;
  std::array<bool, kFamilyNames.size()> reclaimed_once_{};
  std::atomic<bool> cancelled_ = false;
  std::future<void> work_;
};

}  // namespace rr::storage
