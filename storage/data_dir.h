// What makes a directory ours: its lock and its FORMAT file. Both are checked before RocksDB sees
// the directory, which is why a refused one is left untouched. Private to storage/.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/descriptor.h"

namespace rr::storage {

inline constexpr std::string_view kFormatFile = "FORMAT";
// The report of damage, a line for each finding, and the copies of the damaged files.
inline constexpr std::string_view kDamageFile = "DAMAGE";
inline constexpr std::string_view kDamagedDir = "damaged";
// Where a store is built to take the place of the directory's own.
inline constexpr std::string_view kStagingDir = "rebuild.new";

// Makes the directory if need be. The lock lasts as long as the descriptor.
absl::StatusOr<Descriptor> LockDirectory(const std::filesystem::path& dir);

// Whether a store has yet to be made here: the directory is empty, or making one was cut short.
absl::StatusOr<bool> AwaitsStore(const std::filesystem::path& dir);

// A store is made between these two calls. FORMAT appears only once the rest is whole, so a power
// cut in between is never mistaken for a store that has lost its files, nor the reverse.
absl::Status BeginStore(const std::filesystem::path& dir);
absl::Status FinishStore(const std::filesystem::path& dir);

// Puts the staged store, which is whole and closed, in the place of the directory's own.
absl::Status AdoptStagedStore(const std::filesystem::path& dir);
// Finishes an adoption that was cut short, or else removes what was being staged.
absl::Status SettleStagedStore(const std::filesystem::path& dir);

absl::Status SyncDirectory(const std::filesystem::path& dir);
// None of these overwrites a directory or a copy that exists.
absl::Status MakeNewDirectory(const std::filesystem::path& dir);
absl::Status MakeDirectoryOutside(const std::filesystem::path& dir,
                                  const std::filesystem::path& target);
absl::Status CopySynced(const std::filesystem::path& from, const std::filesystem::path& to,
                        const std::stop_token& stop = {}, uint64_t max_bytes = UINT64_MAX);
absl::Status WriteSynced(const std::filesystem::path& path, std::string_view text);

// These say which of the other files count.
bool IsCatalogue(const std::filesystem::path& file);
bool IsLog(const std::filesystem::path& file);
// A log or a table.
bool IsData(const std::filesystem::path& file);
// A store always has one, if only an empty one.
bool HasLog(const std::filesystem::path& dir);

// Fails unless `dir` holds a store that this release can read.
absl::Status CheckFormat(const std::filesystem::path& dir);

}  // namespace rr::storage
