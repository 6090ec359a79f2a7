// A data directory, open. Read it through a Reader and write it through a Batch.
#pragma once

#include <filesystem>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"

namespace rr::storage {

inline constexpr int kFormatVersion = 1;

inline constexpr uint64_t kDefaultMaxBytes = uint64_t{1} << 30;

struct Engine;

// For one thread at a time. Outlives its readers and batches.
class Store {
 public:
  // Opens for writing, and makes a store if `dir` is absent or empty. A directory that is locked,
  // newer, unreadable or not ours is refused with the reason, and left as it was.
  // With a full disk it fails with ResourceExhausted. `max_bytes` sizes its buffers and files, so
  // that the log and compaction take a small share of it; keeping under it is the writer's job.
  static absl::StatusOr<Store> Open(const std::filesystem::path& dir,
                                    uint64_t max_bytes = kDefaultMaxBytes);

  // Opens one moment of a stopped or live store, without locking or changing it.
  static absl::StatusOr<Store> OpenSnapshot(const std::filesystem::path& dir);

  Store(Store&&) noexcept;
  Store& operator=(Store&&) noexcept;
  ~Store();

  const std::filesystem::path& dir() const;

 private:
  friend class Reader;
  friend class Disk;
  explicit Store(std::unique_ptr<Engine> engine);

  std::unique_ptr<Engine> engine_;
};

}  // namespace rr::storage
