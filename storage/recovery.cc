#include "storage/recovery.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "base/status.h"
#include "storage/data_dir.h"
#include "storage/log_file.h"

namespace rr::storage {
namespace {

namespace fs = std::filesystem;
using rocksdb::IOStatus;

// A batch starts with the sequence number of its first change, and the number of its changes.
constexpr size_t kSequenceBytes = 8;
constexpr size_t kBatchHeaderBytes = 12;

uint64_t LittleEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = bytes.size(); i-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[i]);
  return value;
}

// Names are numbers, padded to six digits at least.
bool IsOlder(const fs::path& a, const fs::path& b) {
  return std::pair(a.native().size(), a) < std::pair(b.native().size(), b);
}

std::vector<fs::path> LogsFrom(const fs::path& first, std::error_code& error) {
  std::vector<fs::path> logs;
  for (const fs::path& file : fs::directory_iterator(first.parent_path(), error)) {
    if (IsLog(file) && !IsOlder(file.filename(), first.filename())) {
      logs.push_back(file);
    }
  }
  std::sort(logs.begin(), logs.end(), IsOlder);
  return logs;
}

// Reads a store's logs, oldest first, as one series of batches.
class LogReview {
 public:
  struct Log {
    // Where its torn tail starts, or its size.
    uint64_t size = 0;
    // Its good batches alone, if they are wanted.
    std::string mended;
  };

  explicit LogReview(bool mend) : mend_(mend) {}

  absl::Status Read(const fs::path& first) {
    std::error_code error;
    for (const fs::path& path : LogsFrom(first, error)) {
      name_ = path.filename();
      log_ = &logs[name_];
      const absl::StatusOr<uint64_t> used = UsedBytesOfLog(path);
      RR_RETURN_IF_ERROR(used.status());
      RR_RETURN_IF_ERROR(ReadLog(path, *used, [&](const LogRecord& record) { Take(record); }));
      // Commits that have turned to zeros are missed by the sequence number of the next.
      if (*used > log_->size + kSlackBytes) NoteFlaw(*used);
    }
    if (error) return Failure("cannot list it: {}", error.message());
    if (unsealed_.empty()) return absl::OkStatus();
    const Flaw& tear = unsealed_.front();
    for (auto& [name, log] : logs) {
      if (IsOlder(tear.name, name)) log = {};
    }
    logs[tear.name].size = tear.begin;
    logs[tear.name].mended.resize(tear.mended_size);
    return absl::OkStatus();
  }

  std::map<std::string, Log> logs;
  DamagedFiles damaged;

 private:
  struct Flaw {
    std::string name;
    uint64_t begin;
    uint64_t end;
    size_t mended_size;
  };

  void NoteFlaw(uint64_t end) {
    unsealed_.push_back({name_, log_->size, end, log_->mended.size()});
  }

  // A deleted log's blocks, or a payload that holds a log, can show through a flaw.
  bool IsStranger(uint64_t sequence, const LogRecord& record) const {
    if (!next_) return false;
    return sequence < *next_ || (log_->size > 0 && sequence - *next_ > record.begin - log_->size);
  }

  void Take(const LogRecord& record) {
    if (record.bytes.size() < kBatchHeaderBytes) return;
    const uint64_t sequence = LittleEndian(record.bytes.substr(0, kSequenceBytes));
    const uint64_t changes = LittleEndian(record.bytes.substr(kSequenceBytes, 4));
    if (IsStranger(sequence, record)) return;
    const bool follows = sequence == next_.value_or(sequence) || !unsealed_.empty();
    if (!follows || !AreAdjacent(log_->size, record.begin)) NoteFlaw(record.begin);
    // A copy of an earlier seal vouches for nothing new.
    if (record.bytes.back() == kSealMark && std::exchange(last_seal_, sequence) != sequence) Seal();
    next_ = sequence + changes;
    log_->size = record.end;
    if (mend_) AppendToLog(record.bytes, log_->mended);
  }

  void Seal() {
    for (const Flaw& flaw : std::exchange(unsealed_, {})) {
      damaged.try_emplace(flaw.name,
                          flaw.begin == flaw.end
                              ? "the commits before it are missing"
                              : fmt::format("{} bytes of synced commits are bad at byte {}",
                                            flaw.end - flaw.begin, flaw.begin));
    }
  }

  const bool mend_;
  std::string name_;
  Log* log_ = nullptr;
  std::optional<uint64_t> next_;
  uint64_t last_seal_ = 0;
  std::vector<Flaw> unsealed_;
};

class ShortenedFile final : public rocksdb::FSSequentialFileOwnerWrapper {
 public:
  ShortenedFile(std::unique_ptr<FSSequentialFile> file, uint64_t size)
      : FSSequentialFileOwnerWrapper(std::move(file)), left_(size) {}

  IOStatus Read(size_t size, const rocksdb::IOOptions& options, rocksdb::Slice* result,
                char* scratch, rocksdb::IODebugContext* debug) override {
    IOStatus status =
        target()->Read(std::min<uint64_t>(size, left_), options, result, scratch, debug);
    left_ -= result->size();
    return status;
  }

 private:
  uint64_t left_;
};

class MemoryFile final : public rocksdb::FSSequentialFile {
 public:
  explicit MemoryFile(std::string bytes) : bytes_(std::move(bytes)) {}

  IOStatus Read(size_t size, const rocksdb::IOOptions& /*options*/, rocksdb::Slice* result,
                char* scratch, rocksdb::IODebugContext* /*debug*/) override {
    *result = {scratch, bytes_.copy(scratch, size, at_)};
    return Skip(size);
  }
  IOStatus Skip(uint64_t size) override {
    at_ = std::min<uint64_t>(at_ + size, bytes_.size());
    return IOStatus::OK();
  }

 private:
  const std::string bytes_;
  size_t at_ = 0;
};

class RecoveryFiles final : public rocksdb::FileSystemWrapper {
 public:
  using File = std::unique_ptr<rocksdb::FSSequentialFile>;

  explicit RecoveryFiles(Leniency* leniency)
      : FileSystemWrapper(FileSystem::Default()), leniency_(leniency) {}

  const char* Name() const override { return "RecoveryFiles"; }

  IOStatus NewSequentialFile(const std::string& name, const rocksdb::FileOptions& options,
                             File* file, rocksdb::IODebugContext* debug) override {
    IOStatus status = target()->NewSequentialFile(name, options, file, debug);
    if (!status.ok()) return status;
    const fs::path path = name;
    if (IsLog(path)) return ShowLog(path, *file);
    if (path.filename().string().starts_with("MANIFEST-")) return ShowManifest(path, *file);
    return status;
  }

  // RocksDB carries on without its OPTIONS file, which nothing reads. Writing and checking it would
  // be half the work of opening a small store.
  IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           rocksdb::IODebugContext* debug) override {
    if (fs::path(name).filename().string().starts_with("OPTIONS-")) return IOStatus::NotSupported();
    return target()->NewWritableFile(name, options, file, debug);
  }

 private:
  // Only RocksDB knows which logs are obsolete, and it asks for the oldest of the others first.
  IOStatus ShowLog(const fs::path& path, File& file) {
    if (!review_) {
      review_.emplace(leniency_ != nullptr);
      review_status_ = review_->Read(path);
    }
    if (!review_status_.ok()) return IOStatus::IOError(std::string(Reason(review_status_)));
    LogReview::Log& log = review_->logs[path.filename()];
    if (leniency_ != nullptr) {
      leniency_->logs = review_->damaged;
      file = std::make_unique<MemoryFile>(std::move(log.mended));
    } else if (review_->damaged.empty()) {
      file = std::make_unique<ShortenedFile>(std::move(file), log.size);
    } else {
      const auto& [name, fault] = *review_->damaged.begin();
      return IOStatus::Corruption(name, fault);
    }
    return IOStatus::OK();
  }

  // RocksDB would take a bad length for the end of the file, and delete the tables listed after it.
  IOStatus ShowManifest(const fs::path& path, File& file) const {
    std::string sound;
    std::error_code error;
    const uint64_t size = fs::file_size(path, error);
    if (error) return IOStatus::IOError(path.string(), error.message());
    const absl::Status read = ReadLog(path, size, [&](const LogRecord& record) {
      if (AreAdjacent(sound.size(), record.begin)) AppendToLog(record.bytes, sound);
    });
    if (!read.ok()) return IOStatus::IOError(std::string(Reason(read)));
    if (sound.size() != size) {
      return IOStatus::Corruption(
          fmt::format("{}, the list of the store's tables, is damaged at byte {}; restore a backup",
                      path.filename().string(), sound.size()));
    }
    if (leniency_ != nullptr) {
      for (const std::string& edit : leniency_->manifest_edits) AppendToLog(edit, sound);
    }
    file = std::make_unique<MemoryFile>(std::move(sound));
    return IOStatus::OK();
  }

  Leniency* const leniency_;
  std::optional<LogReview> review_;
  absl::Status review_status_;
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> NewRecoveryFiles(Leniency* leniency) {
  return std::make_shared<RecoveryFiles>(leniency);
}

}  // namespace rr::storage
