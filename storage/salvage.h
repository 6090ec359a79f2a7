// Gets a sound store out of a damaged one, and keeps the report of what was lost.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace rr::storage {

// Checks every checksum in the store's files, even of the parts that no scan reads, and returns a
// line for each damaged file. Fails with DataLoss if the manifest is damaged.
absl::StatusOr<std::vector<std::string>> FindDamagedFiles(const std::filesystem::path& dir);

// Copies what is readable in `dir`, which it does not change, to `target`, which must not exist.
// Returns what was damaged and what is missing; the new store reports that too.
absl::StatusOr<std::vector<std::string>> Salvage(const std::filesystem::path& dir,
                                                 const std::filesystem::path& target);

// Salvages a closed store in place, and keeps copies of its damaged files. `cause` is the failure
// that showed the damage. Until the new store is whole, the old one is untouched; from then on, the
// next Store::Open finishes the job.
absl::Status Repair(const std::filesystem::path& dir, uint64_t max_bytes,
                    const absl::Status& cause);

// What has been found damaged since the report was last cleared.
std::vector<std::string> ReportedDamage(const std::filesystem::path& dir);
absl::Status ClearDamage(const std::filesystem::path& dir);

}  // namespace rr::storage
