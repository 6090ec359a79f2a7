// What --max_store_size may be, in every program that takes it.
#pragma once

#include <cstdint>

#include "base/units.h"

namespace rr::storage {

inline constexpr uint64_t kSmallestCap = 16 * kMiB;
inline constexpr uint64_t kLargestCap = uint64_t{1} << 42;

}  // namespace rr::storage
