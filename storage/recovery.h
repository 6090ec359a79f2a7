// Decides what RocksDB may replay as it opens a store. Private to storage/.
//
// What was not synced reaches the disk in any order, so a good record after a bad one proves
// nothing. Hence the first batch after each sync is marked as a seal. A flaw with a seal after it
// had been synced, and is damage. The first flaw with none starts a torn tail, which RocksDB is not
// shown. A manifest is whole before CURRENT names it, so any flaw in one is damage.
#pragma once

#include <rocksdb/file_system.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace rr::storage {

// Every batch ends in one of these, as log data.
inline constexpr char kSealMark = '\xa5';
inline constexpr char kPlainMark = '\0';

// What is wrong with each damaged file, by its name.
using DamagedFiles = std::map<std::string, std::string>;

// For reading round damage instead of failing at it.
struct Leniency {
  // Records to read as if they followed the manifest's own.
  std::vector<std::string> manifest_edits;
  // Filled in by opening the store.
  DamagedFiles logs;
};

// For one opening of a store, which changes no file. `leniency` may be null.
std::shared_ptr<rocksdb::FileSystem> NewRecoveryFiles(Leniency* leniency);

}  // namespace rr::storage
