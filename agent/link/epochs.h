#pragma once

#include <atomic>

#include "agent/core/link_messages.h"

namespace rr {

inline Epoch NewEpoch() {
  static std::atomic<uint64_t> last = 0;
  return Epoch{++last};
}

}  // namespace rr
