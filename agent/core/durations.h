#pragma once

#include <google/protobuf/duration.pb.h>

#include <chrono>
#include <string_view>

#include "agent/protocol/errors.h"
#include "base/units.h"

namespace rr {

// For a duration that CheckDuration has passed.
inline Duration ToDuration(const google::protobuf::Duration& duration) {
  return std::chrono::ceil<Duration>(std::chrono::seconds(duration.seconds()) +
                                     std::chrono::nanoseconds(duration.nanos()));
}

inline MaybeError CheckDuration(std::string_view what, const google::protobuf::Duration& duration,
                                Duration min = Duration::zero(), Duration max = kLongestDuration) {
  const bool sane = duration.seconds() >= 0 && duration.nanos() >= 0 &&
                    duration.seconds() <= max / std::chrono::seconds(1);
  if (sane && ToDuration(duration) >= min && ToDuration(duration) <= max) return std::nullopt;
  return InvalidArgument("{} must be from {} to {}", what, FormatDuration(min),
                         FormatDuration(max));
}

}  // namespace rr
