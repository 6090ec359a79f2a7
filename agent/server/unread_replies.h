// Counts the replies that clients have yet to take, so that the memory for them does not grow with
// the number of clients.
#pragma once

#include <cstddef>

#include "base/units.h"

namespace rr {

class UnreadReplies {
 public:
  static constexpr size_t kMaxBytes = 32 * kMiB;

  void Add(size_t bytes) { bytes_ += bytes; }
  void Remove(size_t bytes) { bytes_ -= bytes; }
  bool are_too_many() const { return bytes_ > kMaxBytes; }

 private:
  size_t bytes_ = 0;
};

}  // namespace rr
