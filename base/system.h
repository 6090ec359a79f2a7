// The machine's clocks, randomness and limits, for the code that is allowed to ask.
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

// Each connection and each table file takes a descriptor, and the usual soft limit is 1,024.
void RaiseDescriptorLimit();

// Waits, early in a boot, until the kernel has gathered entropy: clones of one image must differ.
uint64_t SystemRandom();

}  // namespace rr
