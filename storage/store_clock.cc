#include "storage/store_clock.h"

#include <algorithm>
#include <utility>

namespace rr::storage {
namespace {

Duration TimeSince(const ClockMark& last, const std::string& boot_id, const ClockReading& now) {
  if (last.boot_id().empty()) return Duration::zero();
  if (last.boot_id() == boot_id) {
    return std::max(now.since_boot - Duration(last.boot_ms()), Duration::zero());
  }
  if (!last.wall_synchronised() || !now.synchronised) return now.since_boot;
  return std::max(now.since_boot, now.since_1970 - Duration(last.wall_ms()));
}

}  // namespace

StoreClock::StoreClock(const ClockMark& last, std::string boot_id, const ClockReading& now)
    : boot_id_(std::move(boot_id)),
      offset_(Duration(last.stamp()) + TimeSince(last, boot_id_, now) - now.since_boot) {}

void StoreClock::Mark(const ClockReading& reading, ClockMark& mark) const {
  mark.set_stamp(ToStored(At(reading)));
  mark.set_boot_id(boot_id_);
  mark.set_boot_ms(reading.since_boot.count());
  mark.set_wall_ms(reading.since_1970.count());
  mark.set_wall_synchronised(reading.synchronised);
}

}  // namespace rr::storage
