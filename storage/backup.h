#pragma once

#include <filesystem>
#include <stop_token>

#include "absl/status/status.h"

namespace rr::storage {

// Copies one moment of a stopped or live store into `target`, which must not exist. The copy
// becomes a store only once it is whole and synced; after a failure or a stop, it is removed.
absl::Status Backup(const std::filesystem::path& dir, const std::filesystem::path& target,
                    const std::stop_token& stop);

}  // namespace rr::storage
