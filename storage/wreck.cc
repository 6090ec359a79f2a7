#include "storage/wreck.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <rocksdb/sst_file_reader.h>

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "storage/data_dir.h"
#include "storage/key_codec.h"
#include "storage/pinned_files.h"
#include "storage/store.h"

namespace rr::storage {
namespace {

namespace fs = std::filesystem;

rocksdb::Status CheckTable(const fs::path& path, uint64_t size) {
  std::error_code error;
  if (!fs::exists(path, error)) return rocksdb::Status::Corruption("it is missing");
  if (fs::file_size(path, error) != size) return rocksdb::Status::Corruption("its size is wrong");
  rocksdb::SstFileReader table({});
  const rocksdb::Status opened = table.Open(path);
  return opened.ok() ? table.VerifyChecksum() : opened;
}

// The record by which a manifest drops a table.
std::string EditWithout(uint32_t family, const rocksdb::SstFileMetaData& table, int level) {
  constexpr uint64_t kDeletedFileTag = 6;
  constexpr uint64_t kFamilyTag = 200;
  std::string edit;
  google::protobuf::io::StringOutputStream output(&edit);
  google::protobuf::io::CodedOutputStream stream(&output);
  for (const uint64_t number : {kDeletedFileTag, static_cast<uint64_t>(level), table.file_number,
                                kFamilyTag, uint64_t{family}}) {
    stream.WriteVarint64(number);
  }
  stream.Trim();
  return edit;
}

// The first key past the bad block that a seek to `from` meets, or `end`. RocksDB does not tell
// where a block ends, so this feels for it with seeks, a byte of the key at a time.
std::string PastDamage(const std::string& from, const std::string& end,
                       absl::FunctionRef<bool(const std::string&)> meets_it) {
  // So many of either byte mean that the block's last key has been passed.
  const std::string lowest(32, '\0');
  const std::string highest(32, '\xff');
  const auto is_past = [&](const std::string& key) {
    return key > from && (key >= end || !meets_it(key));
  };
  std::string prefix = from;
  while (!prefix.empty() && !is_past(prefix + highest)) prefix.pop_back();
  std::string past = std::min(end, prefix + highest);
  while (prefix.size() <= from.size() || !(prefix.ends_with(lowest) || prefix.ends_with(highest))) {
    int byte = 0;
    for (int step = 128; step > 0; step /= 2) {
      const std::string key = prefix + static_cast<char>(byte + step);
      if (is_past(key)) {
        past = std::min(past, key);
      } else {
        byte += step;
      }
    }
    prefix.push_back(static_cast<char>(byte));
  }
  return past;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Wreck>> Wreck::Open(const fs::path& dir) {
  const auto pinned = PinnedFiles::Pin(dir);
  RR_RETURN_IF_ERROR(pinned.status());
  auto wreck = std::make_unique<Wreck>();
  RR_RETURN_IF_ERROR((*pinned)->Renamed(wreck->Inspect((*pinned)->path())));
  return wreck;
}

absl::Status Wreck::Inspect(const fs::path& dir) {
  const auto open = [&](std::unique_ptr<Engine>& engine) {
    auto opened = Engine::Open(dir, Engine::Mode::kRead, kDefaultMaxBytes, &leniency_);
    RR_RETURN_IF_ERROR(opened.status());
    engine = *std::move(opened);
    return absl::OkStatus();
  };
  RR_RETURN_IF_ERROR(open(all_tables_));
  files_ = leniency_.logs;
  if (!HasLog(dir)) files_["the log"] = "it is missing";
  for (const auto& family : all_tables_->families) {
    rocksdb::ColumnFamilyMetaData tables;
    all_tables_->db->GetColumnFamilyMetaData(family.get(), &tables);
    for (const rocksdb::LevelMetaData& level : tables.levels) {
      for (const rocksdb::SstFileMetaData& table : level.files) {
        const rocksdb::Status status = CheckTable(dir / table.relative_filename, table.size);
        if (status.ok()) continue;
        if (!status.IsCorruption()) return ToStatus(status);
        files_[table.relative_filename] =
            absl::StrReplaceAll(status.getState(), {{(dir / "").string(), ""}});
        leniency_.manifest_edits.push_back(EditWithout(family->GetID(), table, level.level));
      }
    }
  }
  return leniency_.manifest_edits.empty() ? absl::OkStatus() : open(sound_tables_);
}

void Wreck::Scan(Family family, std::string from, const std::string& end, Visitor visit) {
  const auto iterate = [&](const Engine& engine, const rocksdb::Slice& bound) {
    rocksdb::ReadOptions options;
    options.iterate_upper_bound = &bound;
    return std::unique_ptr<rocksdb::Iterator>(
        engine.db->NewIterator(options, engine.handle(family)));
  };
  const auto advance = [&](const Engine& engine, const rocksdb::Slice& bound) {
    const auto records = iterate(engine, bound);
    for (records->Seek(from); records->Valid(); records->Next()) {
      visit(records->key().ToStringView(), records->value().ToStringView());
      from.assign(records->key().ToStringView()).push_back('\0');
    }
    return ToStatus(records->status());
  };
  const rocksdb::Slice bound(end);
  const auto seek = [&](const std::string& key) {
    const auto probe = iterate(*all_tables_, bound);
    probe->Seek(key);
    return ToStatus(probe->status());
  };
  while (from < end && status_.ok()) {
    const absl::Status status = advance(*all_tables_, bound);
    if (status.ok() || !sound_tables_) return status_.Update(status);
    // The failure names the block, which tells it from the next bad one.
    const absl::Status failure = seek(from);
    if (failure.ok() || seek(from) != failure) return status_.Update(status);
    const std::string past =
        PastDamage(from, end, [&](const std::string& key) { return seek(key) == failure; });
    NoteDoubt(family, from, past);
    status_.Update(advance(*sound_tables_, past));
    from = past;
  }
}

void Wreck::NoteDoubt(Family family, std::string_view from, std::string_view to) {
  constexpr size_t kShown = 60;
  doubts_.insert(fmt::format(R"({} records from "{}" to "{}" may be missing or out of date)",
                             kFamilyNames[Index(family)], Printable(from, kShown),
                             Printable(to, kShown)));
}

}  // namespace rr::storage
