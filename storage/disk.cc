#include "storage/disk.h"

#include <thread>
#include <utility>

#include "storage/engine.h"

namespace rr::storage {
namespace {

namespace fs = std::filesystem;
using Named = rocksdb::DB::Properties;

uint64_t Property(const Engine& engine, Family family, const std::string& name) {
  uint64_t value = 0;
  engine.db->GetIntProperty(engine.handle(family), name, &value);
  return value;
}

}  // namespace

Disk::~Disk() {
  cancelled_ = true;
  if (work_.valid()) work_.wait();
}

Disk::Usage Disk::Measure() const {
  constexpr uint64_t kBlockBytes = 4096;
  std::error_code error;
  Usage usage{.directory = kBlockBytes, .free = fs::space(engine_.dir, error).available};
  for (const fs::directory_entry& file : fs::directory_iterator(engine_.dir, error)) {
    const uint64_t size = file.file_size(error);
    if (!error) usage.directory += (size + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  }
  return usage;
}

uint64_t Disk::TableBytesOf(Family family) const {
  return Property(engine_, family, Named::kLiveSstFilesSize);
}

uint64_t Disk::BytesOf(Family family) const {
  return TableBytesOf(family) + Property(engine_, family, Named::kCurSizeAllMemTables);
}

uint64_t Disk::BytesOf(const Range<StateRecord>& range) const {
  const rocksdb::Range keys(range.begin, range.end);
  uint64_t bytes = 0;
  engine_.db
      ->GetApproximateSizes({.include_memtables = true}, engine_.handle(range.family), &keys, 1,
                            &bytes)
      .PermitUncheckedError();
  return bytes;
}

uint64_t Disk::written_bytes() const { return engine_.written_bytes; }

uint64_t Disk::unit() const { return engine_.unit; }

bool Disk::HasDeletions(Family family, double share) const {
  const uint64_t count = engine_.deletions.by_family[Index(family)].count;
  if (count == 0) return !reclaimed_once_[Index(family)];
  const uint64_t records = Property(engine_, family, Named::kEstimateNumKeys);
  return static_cast<double>(count) >= share * static_cast<double>(records);
}

void Disk::Reclaim(Family family) {
  auto spans = std::exchange(engine_.deletions.by_family[Index(family)], {}).spans;
  // Where an earlier run deleted is not known.
  if (spans.empty()) spans[0] = {"", "\xff"};
  reclaimed_once_[Index(family)] = true;
  work_ = std::async(std::launch::async, [this, family, spans = std::move(spans)] {
    // A failure here shows at the next write. All families are flushed, as any one pins the log.
    for (const auto& handle : engine_.families) {
      engine_.db->Flush({}, handle.get()).PermitUncheckedError();
    }
    rocksdb::CompactRangeOptions options;
    options.exclusive_manual_compaction = false;
    options.canceled = &cancelled_;
    for (const auto& [tag, span] : spans) {
      const rocksdb::Slice first(span.first);
      const rocksdb::Slice last(span.last);
      engine_.db->CompactRange(options, engine_.handle(family), &first, &last)
          .PermitUncheckedError();
    }
  });
}

bool Disk::is_busy() const {
  return work_.valid() && work_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

bool Disk::Wait() const {
  if (is_busy()) {
    work_.wait();
    return true;
  }
  const uint64_t jobs = Property(engine_, Family::kMeta, Named::kNumRunningCompactions) +
                        Property(engine_, Family::kMeta, Named::kNumRunningFlushes);
  if (jobs > 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return jobs > 0;
}

}  // namespace rr::storage
