#include "storage/log_writer.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <future>
#include <mutex>
#include <utility>

#include "base/descriptor.h"
#include "base/status.h"
#include "base/units.h"
#include "storage/data_dir.h"

namespace rr::storage {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

// Above this, growing the file costs less than writing it twice, and another thread is worth
// waking.
constexpr size_t kSmallBatchBytes = 16 * kKiB;
constexpr size_t kZerosAhead = 64 * kKiB;
constexpr size_t kPageBytes = 4 * kKiB;

IOStatus ErrorIn(std::string_view action, const std::string& name) {
  const absl::Status status = SystemError("cannot {} {}", action, name);
  const std::string reason(Reason(status));
  return absl::IsResourceExhausted(status) ? IOStatus::NoSpace(reason) : IOStatus::IOError(reason);
}

}  // namespace

class LogFiles::Writer final : public rocksdb::FSWritableFile {
 public:
  Writer(LogFiles& files, std::string name, Descriptor file)
      : files_(files), name_(std::move(name)), file_(std::move(file)) {}
  ~Writer() override { AwaitEarlySync(); }

  using FSWritableFile::Append;
  IOStatus Append(const rocksdb::Slice& bytes, const IOOptions& /*options*/,
                  IODebugContext* /*debug*/) override {
    const std::scoped_lock lock(mutex_);
    if (!WriteAt(size_, bytes.ToStringView())) return ErrorIn("write", name_);
    size_ += bytes.size();
    if (!files_.sync_expected_) return IOStatus::OK();
    if (size_ - synced_ > kSmallBatchBytes) {
      StartEarlySync();
    } else if (size_ > zeroed_) {
      ZeroAhead();
    }
    return IOStatus::OK();
  }

  IOStatus Flush(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return IOStatus::OK();
  }

  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    const std::scoped_lock lock(mutex_);
    AwaitEarlySync();
    if (sync_status_.ok() && std::exchange(synced_, size_) < size_) sync_status_ = SyncNow();
    return sync_status_;
  }
  bool IsSyncThreadSafe() const override { return true; }

  IOStatus Close(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    const std::scoped_lock lock(mutex_);
    if (zeroed_ <= size_ || ftruncate(file_.get(), static_cast<off_t>(size_)) == 0) {
      return IOStatus::OK();
    }
    return ErrorIn("trim", name_);
  }

  uint64_t GetFileSize(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    const std::scoped_lock lock(mutex_);
    return size_;
  }

 private:
  bool WriteAt(size_t offset, std::string_view bytes) const {
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t written = pwrite(file_.get(), bytes.data() + done, bytes.size() - done,
                                     static_cast<off_t>(offset + done));
      if (written < 0 && errno != EINTR) return false;
      done += std::max<ssize_t>(written, 0);
    }
    return true;
  }

  // A page at a time, or the kernel would cache them, and sync them ever after, as one piece. A
  // failure loses nothing.
  void ZeroAhead() {
    static constexpr std::array<char, kPageBytes> kZeros{};
    for (zeroed_ = size_; zeroed_ < size_ + kZerosAhead;) {
      const std::string_view zeros(kZeros.data(), kPageBytes - zeroed_ % kPageBytes);
      if (!WriteAt(std::exchange(zeroed_, zeroed_ + zeros.size()), zeros)) return;
    }
  }

  IOStatus SyncNow() const {
    return fdatasync(file_.get()) == 0 ? IOStatus::OK() : ErrorIn("sync", name_);
  }

  // A very large batch comes in pieces. Only the first is synced early, since a sync can be slow.
  void StartEarlySync() {
    if (early_sync_.valid()) return;
    if (!files_.syncer_) files_.syncer_.reset(rocksdb::NewThreadPool(1));
    const auto sync =
        std::make_shared<std::packaged_task<IOStatus()>>([this] { return SyncNow(); });
    early_sync_ = sync->get_future();
    synced_ = size_;
    files_.syncer_->SubmitJob([sync] { (*sync)(); });
  }

  void AwaitEarlySync() {
    if (!early_sync_.valid()) return;
    if (IOStatus status = early_sync_.get(); !status.ok()) sync_status_ = std::move(status);
  }

  LogFiles& files_;
  const std::string name_;
  const Descriptor file_;

  std::mutex mutex_;
  size_t size_ = 0;
  size_t zeroed_ = 0;
  // Counts what the early sync has yet to finish.
  size_t synced_ = 0;
  std::future<IOStatus> early_sync_;
  // The kernel reports a failed sync once, and calls the next one good.
  IOStatus sync_status_;
};

LogFiles::~LogFiles() {
  if (syncer_) syncer_->JoinAllThreads();
}

IOStatus LogFiles::NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                                   std::unique_ptr<rocksdb::FSWritableFile>* file,
                                   IODebugContext* debug) {
  if (!IsLog(name)) return target()->NewWritableFile(name, options, file, debug);
  Descriptor made(open(name.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (!made) return ErrorIn("create", name);
  *file = std::make_unique<Writer>(*this, name, std::move(made));
  return IOStatus::OK();
}

}  // namespace rr::storage
