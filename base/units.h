// Durations and sizes as people write and read them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace rr {

using Duration = std::chrono::milliseconds;

inline constexpr Duration kLongestDuration = std::chrono::days(3650);

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;

// Such as 500ms, 30s, 5m, 1.5h or 30d.
absl::StatusOr<Duration> ParseDuration(std::string_view text);
// Such as 256, 4KiB, 1.5GiB or 500MB.
absl::StatusOr<uint64_t> ParseSize(std::string_view text);

std::string FormatDuration(Duration duration);
std::string FormatSize(uint64_t bytes);

}  // namespace rr
