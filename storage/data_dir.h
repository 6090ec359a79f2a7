// What makes a directory ours: its lock and its FORMAT file. Both are checked before RocksDB sees
// the directory, which is why a refused one is left untouched. Private to storage/.
#pragma once

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/descriptor.h"

namespace rr::storage {

inline constexpr std::string_view kFormatFile = "FORMAT";

// Makes the directory if need be. The lock lasts as long as the descriptor.
absl::StatusOr<Descriptor> LockDirectory(const std::filesystem::path& dir);

// Whether a store has yet to be made here: the directory is empty, or making one was cut short.
absl::StatusOr<bool> AwaitsStore(const std::filesystem::path& dir);

// A store is made between these two calls. FORMAT appears only once the rest is whole, so a power
// cut in between is never mistaken for a store that has lost its files, nor the reverse.
absl::Status BeginStore(const std::filesystem::path& dir);
absl::Status FinishStore(const std::filesystem::path& dir);

absl::Status SyncDirectory(const std::filesystem::path& dir);

// Fails unless `dir` holds a store that this release can read.
absl::Status CheckFormat(const std::filesystem::path& dir);

}  // namespace rr::storage
