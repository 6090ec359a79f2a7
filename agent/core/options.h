#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "agent/core/policy.h"
#include "base/units.h"

namespace rr {

struct CoreOptions {
  bool has_broker = true;
  std::optional<Policy> policy;
  // For a message that is itself at fault.
  uint32_t max_attempts = 5;
  // Unconfirmed messages of one group.
  uint32_t group_window = 4096;
  Duration max_retry_delay = std::chrono::seconds(60);

  uint64_t max_store_bytes = 1024 * kMiB;
  Duration consume_retention = std::chrono::days(30);
  Duration sequence_retention = std::chrono::days(10);
  Duration idempotency_retention = std::chrono::days(7);
};

}  // namespace rr
