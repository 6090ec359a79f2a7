// RocksDB as a store uses it. Private to storage/.
#pragma once

#include <rocksdb/db.h>

#include <filesystem>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "storage/family.h"

namespace rr::storage {

struct Engine {
  enum class Mode : uint8_t { kCreate, kWrite, kRead };

  static absl::StatusOr<std::unique_ptr<Engine>> Open(const std::filesystem::path& dir, Mode mode);

  rocksdb::ColumnFamilyHandle* handle(Family family) const { return families[Index(family)].get(); }

  // In the order of their lifetimes.
  Descriptor lock;
  std::unique_ptr<rocksdb::DB> db;
  std::vector<std::unique_ptr<rocksdb::ColumnFamilyHandle>> families;
};

absl::Status ToStatus(const rocksdb::Status& status);

}  // namespace rr::storage
