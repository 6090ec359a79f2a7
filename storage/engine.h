// RocksDB as a store uses it. Private to storage/.
#pragma once

#include <rocksdb/db.h>

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "storage/family.h"
#include "storage/log_writer.h"
#include "storage/recent_records.h"
#include "storage/recovery.h"

namespace rr::storage {

// Where records have been deleted since their family was last compacted. Keys are grouped by their
// first byte, which is a lane or a kind of record, since the ground between may be all alive.
struct Deletions {
  struct Span {
    std::string first;
    std::string last;
  };
  struct OfFamily {
    uint64_t count = 0;
    std::map<char, Span> spans;
  };

  void Add(Family family, const std::string& key) {
    OfFamily& own = by_family[Index(family)];
    ++own.count;
    Span& span = own.spans[key.front()];
    if (span.first.empty() || key < span.first) span.first = key;
    if (key > span.last) span.last = key;
  }

  std::array<OfFamily, kFamilyNames.size()> by_family;
};

struct Engine {
  enum class Mode : uint8_t { kCreate, kWrite, kRead };

  static absl::StatusOr<std::unique_ptr<Engine>> Open(const std::filesystem::path& dir, Mode mode,
                                                      uint64_t max_bytes,
                                                      Leniency* leniency = nullptr);

  ~Engine();

  // The first batch after a sync carries the seal: see recovery.h. An empty batch is written only
  // for that, or to sync.
  absl::Status Write(rocksdb::WriteBatch& batch, bool sync);

  rocksdb::ColumnFamilyHandle* handle(Family family) const { return families[Index(family)].get(); }

  std::filesystem::path dir;
  // The size of a write buffer and of a table file.
  uint64_t unit = 0;
  Deletions deletions;
  RecentRecords recent;
  // Ever, as batches count them.
  uint64_t written_bytes = 0;
  bool owes_seal = false;

  // In the order of their lifetimes.
  Descriptor lock;
  std::shared_ptr<LogFiles> files;
  std::unique_ptr<rocksdb::Env> env;
  std::unique_ptr<rocksdb::DB> db;
  std::vector<std::unique_ptr<rocksdb::ColumnFamilyHandle>> families;
};

absl::Status ToStatus(const rocksdb::Status& status);

}  // namespace rr::storage
