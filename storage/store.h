// A data directory, open. Read it through a Reader and write it through a Batch.
#pragma once

#include <filesystem>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"

namespace rr::storage {

inline constexpr int kFormatVersion = 1;

struct Engine;

// For one thread at a time. Outlives its readers and batches.
class Store {
 public:
  // Opens for writing, and makes a store if `dir` is absent or empty. A directory that is locked,
  // newer, unreadable or not ours is refused with the reason, and left as it was.
  static absl::StatusOr<Store> Open(const std::filesystem::path& dir);

  // Opens one moment of a stopped or live store, without locking or changing it.
  static absl::StatusOr<Store> OpenSnapshot(const std::filesystem::path& dir);

  Store(Store&&) noexcept;
  Store& operator=(Store&&) noexcept;
  ~Store();

 private:
  friend class Reader;
  explicit Store(std::unique_ptr<Engine> engine);

  std::unique_ptr<Engine> engine_;
};

}  // namespace rr::storage
