// A still picture of a directory that RocksDB may be writing. Private to storage/.
//
// RocksDB's read-only and secondary modes both race with a live writer: a flush between their
// reading of the manifest and of the log hides data without an error. So every file is opened
// first, which takes too little time for flushes to keep spoiling it, and RocksDB is then shown a
// private directory of links to those descriptors.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"

namespace rr::storage {

class PinnedFiles {
 public:
  // Fails unless `dir` holds a store that this release can read.
  static absl::StatusOr<std::unique_ptr<PinnedFiles>> Pin(const std::filesystem::path& dir);

  PinnedFiles() = default;
  PinnedFiles(const PinnedFiles&) = delete;
  PinnedFiles& operator=(const PinnedFiles&) = delete;
  ~PinnedFiles();

  // The private directory. Files opened through it stay readable after it is gone.
  const std::filesystem::path& path() const { return path_; }
  // The same status, naming the store's directory in place of the private one.
  absl::Status Renamed(const absl::Status& status) const;

 private:
  absl::Status Link(const std::filesystem::path& dir);

  std::filesystem::path path_;
  std::filesystem::path original_;
  std::vector<Descriptor> files_;
};

}  // namespace rr::storage
