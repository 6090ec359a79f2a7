// The machine's clocks and randomness, for the code that is allowed to ask.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/units.h"

namespace rr {

struct ClockReading {
  // Never steps, and counts time suspended.
  Duration since_boot{};
  Duration since_1970{};
  // Whether the kernel vouches for since_1970.
  bool synchronised = false;
};

ClockReading ReadClocks();
absl::StatusOr<std::string> ReadBootId();

// Waits, early in a boot, until the kernel has gathered entropy: clones of one image must differ.
uint64_t SystemRandom();

}  // namespace rr
