// The clock that ages are measured on. It goes on across restarts and reboots, and never steps.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "base/system.h"
#include "storage/records.pb.h"

namespace rr::storage {

class StoreClock;
using Stamp = std::chrono::time_point<StoreClock, Duration>;

inline Stamp ToStamp(uint64_t stored) { return Stamp(Duration(stored)); }
inline uint64_t ToStored(Stamp stamp) { return stamp.time_since_epoch().count(); }

class StoreClock {
 public:
  // Picks up from `last`. Time spent powered off counts only if the wall clock was synchronised at
  // both ends; otherwise ages are lower bounds.
  StoreClock(const ClockMark& last, std::string boot_id, const ClockReading& now);

  Stamp At(const ClockReading& reading) const { return Stamp(reading.since_boot + offset_); }
  void Mark(const ClockReading& reading, ClockMark& mark) const;

 private:
  std::string boot_id_;
  Duration offset_{};
};

}  // namespace rr::storage
