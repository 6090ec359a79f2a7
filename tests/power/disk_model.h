// What a disk may hold after a power cut. It watches this program's calls to libc, so the code
// under test needs no hooks.
//
// A file's bytes are safe once the file is synced. The others are lost, zeroed, garbled or kept, a
// sector at a time and in any order. Changes to directories reach the disk in order, as through a
// journal, and are safe only once their own directory is synced.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "base/descriptor.h"

namespace rr::testing {

// One at a time. It must outlive whatever writes under its root.
class DiskModel {
 public:
  enum class Call : uint8_t { kWrite, kSync, kName };

  struct Plan {
    // The power goes during the nth call that is counted.
    int cut_at = 0;
    // Whether to count calls on the log, which would otherwise draw most of the cuts.
    bool count_log = true;
    // One in this many writes and syncs fails. 0 for none.
    int fail_one_in = 0;
    // The disk says that the log is synced when it is not.
    bool skip_log_syncs = false;
  };

  // What is under `root` now is safe. The cut writes what is left of it to `remains`.
  DiskModel(std::filesystem::path root, std::filesystem::path remains, Plan plan, uint64_t seed);
  DiskModel(const DiskModel&) = delete;
  DiskModel& operator=(const DiskModel&) = delete;
  ~DiskModel();

  // Afterwards calls go on working under `root`, but to no purpose.
  void Cut();
  bool is_cut() const;
  // The kind of file that the cut fell on. Only after the cut.
  const std::string& victim() const { return victim_; }

  // For the wrappers of libc. `call` is told whether to do just part of its work, and then fail.
  static int64_t Intercept(Call kind, int fd, const char* path,
                           const std::function<int64_t(bool)>& call, size_t offset = kAtEnd);

 private:
  static constexpr size_t kAtEnd = SIZE_MAX;

  struct File {
    // Keeps a deleted file readable, and its inode's number taken.
    Descriptor handle;
    size_t synced = 0;
  };
  // Each path below the root, with its inode, or 0 for a directory.
  using Listing = std::map<std::filesystem::path, ino_t>;

  int64_t Run(Call kind, int fd, const std::filesystem::path& path,
              const std::function<int64_t(bool)>& call);
  void List();
  void Sync(int fd, const std::filesystem::path& path);
  void Overwrite(int fd, size_t offset);
  std::string Remains(const File& file);

  const std::filesystem::path root_;
  const std::filesystem::path remains_;
  Plan plan_;
  std::mt19937_64 random_;
  std::map<ino_t, File> files_;
  // The first is safe. A cut leaves any one of them.
  std::vector<Listing> listings_;
  bool cut_ = false;
  std::string victim_ = "nothing";
};

}  // namespace rr::testing
