#pragma once

#include <algorithm>
#include <cstdint>

#include "base/units.h"

namespace rr {

// Delays that double from `first` up to `max`. Each is drawn from the upper half of its span, so a
// fleet that failed together does not try again together.
class Backoff {
 public:
  Backoff(Duration first, Duration max) : first_(std::min(first, max)), max_(max), span_(first_) {}

  Duration Next(uint64_t random) {
    const Duration delay = span_ - Duration(random % (span_.count() / 2 + 1));
    span_ = std::min(span_ * 2, max_);
    return delay;
  }

  void Reset() { span_ = first_; }

 private:
  Duration first_;
  Duration max_;
  Duration span_;
};

}  // namespace rr
