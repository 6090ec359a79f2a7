// The small records that were last read or written. Private to storage/.
//
// An incoming message's records are read several times within a few turns, and even a read of
// RocksDB's write buffer costs ten times a hash lookup.
#pragma once

#include <array>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/units.h"
#include "storage/family.h"

namespace rr::storage {

class RecentRecords {
 public:
  static constexpr size_t kMaxValueBytes = 2 * kKiB;

  // Good until the next change.
  const std::string* Find(Family family, const std::string& key) const {
    for (const Generation* generation : {&young_, &old_}) {
      const Records& records = generation->records[Index(family)];
      if (const auto found = records.find(key); found != records.end()) return &found->second;
    }
    return nullptr;
  }

  void Put(Family family, const std::string& key, std::string value) {
    if (value.size() > kMaxValueBytes) return Erase(family, key);
    if (young_.bytes >= kGenerationBytes) old_ = std::exchange(young_, {});
    const auto [record, is_new] = young_.records[Index(family)].try_emplace(key);
    if (!is_new) young_.bytes -= BytesOf(*record);
    record->second = std::move(value);
    young_.bytes += BytesOf(*record);
  }

  void Erase(Family family, const std::string& key) {
    old_.records[Index(family)].erase(key);
    Records& young = young_.records[Index(family)];
    if (const auto found = young.find(key); found != young.end()) {
      young_.bytes -= BytesOf(*found);
      young.erase(found);
    }
  }

 private:
  using Records = absl::flat_hash_map<std::string, std::string>;

  // When the young one is full, the old one is forgotten whole. That spares each read the upkeep
  // of an order.
  struct Generation {
    std::array<Records, kFamilyNames.size()> records;
    size_t bytes = 0;
  };
  static constexpr size_t kGenerationBytes = 3 * kMiB / 2;

  static size_t BytesOf(const Records::value_type& record) {
    return 2 * sizeof(record) + record.first.size() + record.second.size();
  }

  Generation young_;
  Generation old_;
};

}  // namespace rr::storage
