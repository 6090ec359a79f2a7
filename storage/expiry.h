// The rules that every writer of expiry pages shares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "storage/records.pb.h"

namespace rr::storage {

inline constexpr int kKeysPerExpiryPage = 512;

// What a record counts for: its value, its key twice, and what RocksDB adds.
constexpr size_t ExpiringBytes(std::string_view key, size_t value_bytes) {
  return 2 * key.size() + value_bytes + 24;
}

// The share of the store's cap that the records of a kind may take.
constexpr uint64_t PercentOfCap(ExpiryPage::Kind kind) {
  switch (kind) {
    case ExpiryPage::CONSUME_RECORDS:
      return 10;
    case ExpiryPage::IDEMPOTENCY_KEYS:
      return 5;
    case ExpiryPage::CHAINS:
      return 3;
    case ExpiryPage::STRANDS:
      return 2;
    default:
      return 1;
  }
}

}  // namespace rr::storage
