#include "storage/engine.h"

#include <glog/logging.h>
#include <rocksdb/cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/table_properties_collectors.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <string>
#include <utility>

#include "base/units.h"

namespace rr::storage {
namespace {

// RocksDB's own logger grows without bound, and aborts the process when the disk is full.
class ErrorLogger final : public rocksdb::Logger {
 public:
  ErrorLogger() : Logger(rocksdb::InfoLogLevel::ERROR_LEVEL) {}

  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
  void Logv(rocksdb::InfoLogLevel level, const char* format, va_list arguments) override {
    if (level != rocksdb::ERROR_LEVEL && level != rocksdb::FATAL_LEVEL) return;
    std::array<char, 512> text{};
    if (std::vsnprintf(text.data(), text.size(), format, arguments) > 0) {
      LOG(ERROR) << "RocksDB: " << text.data();
    }
  }
};

// After a full disk, RocksDB would resume by flushing family after family with the log unsynced.
class NeverResume final : public rocksdb::EventListener {
 public:
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* resume) override {
    *resume = false;
  }
};

rocksdb::DBOptions DatabaseOptions(Engine::Mode mode, uint64_t unit) {
  rocksdb::DBOptions options;
  options.create_if_missing = options.create_missing_column_families =
      mode == Engine::Mode::kCreate;
  options.info_log = std::make_shared<ErrorLogger>();
  // A torn tail is kept from RocksDB. Its default mode would drop, unannounced, every commit after
  // a damaged record.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kAbsoluteConsistency;
  // Each change gets a new manifest, so a power cut cannot tear the one in use.
  options.max_manifest_file_size = 0;
  // After a failed write, only opening the store again tells what is on the disk.
  options.max_bgerror_resume_count = 0;
  options.listeners.push_back(std::make_shared<NeverResume>());

  // These bound memory, and the log that a start must replay.
  options.db_write_buffer_size = 2 * unit;
  options.max_total_wal_size = 2 * unit;
  options.allow_fallocate = false;
  // A snapshot must hold every table open, as a live agent may delete any of them.
  options.max_open_files = mode == Engine::Mode::kRead ? -1 : 256;
  options.max_file_opening_threads = 1;
  options.skip_stats_update_on_db_open = true;

  // Otherwise each table would name the machine.
  options.db_host_id.clear();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.allow_concurrent_memtable_write = false;
  // Spreads a table's writes out, so that a commit's sync never queues behind all of them.
  options.bytes_per_sync = kMiB;
  return options;
}

rocksdb::ColumnFamilyOptions FamilyOptions(Family family, uint64_t unit,
                                           const std::shared_ptr<rocksdb::Cache>& cache) {
  // Indexes and filters are paged through the cache, so memory does not follow the store's size.
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = cache;
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;

  rocksdb::ColumnFamilyOptions options;
  options.compression = rocksdb::kLZ4Compression;
  options.write_buffer_size = unit / 2;
  options.arena_block_size = unit / 64;
  options.target_file_size_base = unit;
  options.max_bytes_for_level_base = 4 * unit;
  // A compaction needs this much spare disk.
  options.max_compaction_bytes = 8 * unit;
  options.level_compaction_dynamic_level_bytes = true;
  // Otherwise a step of the wall clock would rewrite every table.
  options.ttl = 0;
  // Gives space back once a table is mostly deletions.
  options.table_properties_collector_factories.push_back(
      rocksdb::NewCompactOnDeletionCollectorFactory(0, 0, 0.5));

  if (family == Family::kOutbox) {
    // Written and read in order, so it needs no filter.
    options.write_buffer_size = unit;
    table.block_size = 32 * kKiB;
  } else {
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    table.partition_filters = true;
    // A hot key then stays one entry, and the write buffer stays quick to search. This rules out
    // RocksDB's snapshots, which nothing uses.
    options.inplace_update_support = family == Family::kState || family == Family::kMeta;
    options.inplace_update_num_locks = 1;
    options.memtable_whole_key_filtering = true;
    options.memtable_prefix_bloom_size_ratio = 0.02;
  }
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> Engine::Open(const std::filesystem::path& dir, Mode mode,
                                                     uint64_t max_bytes, Leniency* leniency) {
  const uint64_t unit = std::clamp<uint64_t>(max_bytes / 128, 256 * kKiB, 8 * kMiB);
  const auto cache = rocksdb::NewLRUCache(4 * kMiB, /*num_shard_bits=*/0);
  std::vector<rocksdb::ColumnFamilyDescriptor> descriptors;
  descriptors.reserve(kFamilyNames.size());
  for (const Family family : kFamilies) {
    descriptors.emplace_back(std::string(kFamilyNames[Index(family)]),
                             FamilyOptions(family, unit, cache));
  }

  auto engine = std::make_unique<Engine>();
  engine->files = std::make_shared<LogFiles>(NewRecoveryFiles(leniency));
  engine->env = rocksdb::NewCompositeEnv(engine->files);
  rocksdb::DBOptions options = DatabaseOptions(mode, unit);
  options.env = engine->env.get();
  options.paranoid_checks = leniency == nullptr;
  rocksdb::DB* db = nullptr;
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  const rocksdb::Status status =
      mode == Mode::kRead ? rocksdb::DB::OpenForReadOnly(options, dir, descriptors, &handles, &db)
                          : rocksdb::DB::Open(options, dir, descriptors, &handles, &db);
  if (!status.ok()) return ToStatus(status);

  engine->dir = dir;
  engine->unit = unit;
  engine->db.reset(db);
  for (rocksdb::ColumnFamilyHandle* handle : handles) engine->families.emplace_back(handle);
  return engine;
}

Engine::~Engine() {
  rocksdb::WriteBatch nothing;
  Write(nothing, /*sync=*/false).IgnoreError();
}

absl::Status Engine::Write(rocksdb::WriteBatch& batch, bool sync) {
  const bool seals = std::exchange(owes_seal, false);
  if (batch.Count() == 0 && !seals && !sync) return absl::OkStatus();
  const char mark = seals ? kSealMark : kPlainMark;
  files->ExpectSync(sync);
  rocksdb::Status status = batch.PutLogData({&mark, 1});
  // A synced Write would leave the disk idle while it fills the write buffers.
  if (status.ok()) status = db->Write({}, &batch);
  if (status.ok() && sync) status = db->SyncWAL();
  owes_seal = sync && status.ok();
  return ToStatus(status);
}

absl::Status ToStatus(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsCorruption()) return absl::DataLossError(status.ToString());
  if (status.IsNoSpace()) return absl::ResourceExhaustedError(status.ToString());
  return absl::UnavailableError(status.ToString());
}

}  // namespace rr::storage
