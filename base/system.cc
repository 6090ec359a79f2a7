#include "base/system.h"

#include <glog/logging.h>
#include <sys/resource.h>
#include <sys/timex.h>
#include <unistd.h>

#include <ctime>
#include <fstream>

#include "base/status.h"

namespace rr {
namespace {

Duration Read(clockid_t clock) {
  timespec time{};
  PCHECK(clock_gettime(clock, &time) == 0);
  return std::chrono::duration_cast<Duration>(std::chrono::seconds(time.tv_sec) +
                                              std::chrono::nanoseconds(time.tv_nsec));
}

}  // namespace

ClockReading ReadClocks() {
  timex query{};
  const int state = ntp_adjtime(&query);
  return {.since_boot = Read(CLOCK_BOOTTIME),
          .since_1970 = Read(CLOCK_REALTIME),
          .synchronised = state >= 0 && state != TIME_ERROR};
}

absl::StatusOr<std::string> ReadBootId() {
  constexpr const char* kPath = "/proc/sys/kernel/random/boot_id";
  std::string id;
  if (!(std::ifstream(kPath) >> id)) return SystemError("cannot read {}", kPath);
  return id;
}

void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

uint64_t SystemRandom() {
  uint64_t value = 0;
  PCHECK(getentropy(&value, sizeof(value)) == 0);
  return value;
}

}  // namespace rr
