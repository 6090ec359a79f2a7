#include "tests/power/disk_model.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glog/logging.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <mutex>
#include <optional>
#include <utility>

#include "tests/support/temp_dir.h"

namespace rr::testing {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSectorBytes = 512;

std::mutex mutex;
DiskModel* current = nullptr;
bool ever_modelled = false;
thread_local bool in_model = false;

// Lets one thread into the model, and lets that thread's own calls straight through.
class Inside {
 public:
  Inside() { in_model = true; }
  ~Inside() { in_model = false; }

 private:
  const std::scoped_lock<std::mutex> lock_{mutex};
};

struct stat FactsOf(int fd) {
  struct stat facts{};
  PCHECK(fstat(fd, &facts) == 0);
  return facts;
}

fs::path PathOf(int fd, const char* path) {
  if (fd == AT_FDCWD) return path;
  std::error_code closed;
  const fs::path base = fs::read_symlink("/proc/self/fd/" + std::to_string(fd), closed);
  return path == nullptr ? base : base / path;
}

std::string KindOf(const fs::path& path) {
  if (fs::is_directory(path)) return "directory";
  const std::string name = path.filename();
  return path.has_extension() ? path.extension().string() : name.substr(0, name.find('-'));
}

}  // namespace

DiskModel::DiskModel(fs::path root, fs::path remains, Plan plan, uint64_t seed)
    : root_(std::move(root)), remains_(std::move(remains)), plan_(plan), random_(seed) {
  const Inside inside;
  List();
  for (auto& [inode, file] : files_) file.synced = FactsOf(file.handle.get()).st_size;
  current = this;
  ever_modelled = true;
}

DiskModel::~DiskModel() {
  const Inside inside;
  current = nullptr;
}

bool DiskModel::is_cut() const {
  const Inside inside;
  return cut_;
}

void DiskModel::List() {
  Listing listing;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root_)) {
    ino_t& inode = listing[entry.path().lexically_relative(root_)];
    if (entry.is_directory()) continue;
    Descriptor handle(open(entry.path().c_str(), O_RDONLY | O_CLOEXEC));
    const struct stat facts = FactsOf(handle.get());
    inode = facts.st_ino;
    File& file = files_.try_emplace(inode, File{std::move(handle)}).first->second;
    file.synced = std::min<size_t>(file.synced, facts.st_size);
  }
  if (listings_.empty() || listing != listings_.back()) listings_.push_back(std::move(listing));
}

void DiskModel::Sync(int fd, const fs::path& path) {
  const struct stat facts = FactsOf(fd);
  if (!S_ISDIR(facts.st_mode)) {
    if (plan_.skip_log_syncs && path.extension() == ".log") return;
    files_.at(facts.st_ino).synced = facts.st_size;
    return;
  }
  const auto own = [&](Listing listing) {
    std::erase_if(listing,
                  [&](const auto& entry) { return (root_ / entry.first).parent_path() != path; });
    return listing;
  };
  size_t last_change = listings_.size() - 1;
  while (last_change > 0 && own(listings_[last_change]) == own(listings_[last_change - 1])) {
    --last_change;
  }
  listings_.erase(listings_.begin(), listings_.begin() + static_cast<ptrdiff_t>(last_change));
}

// Harsher than a disk, which would keep the synced bytes that follow the write.
void DiskModel::Overwrite(int fd, size_t offset) {
  if (cut_) return;
  size_t& synced = files_.at(FactsOf(fd).st_ino).synced;
  synced = std::min(synced, offset);
}

std::string DiskModel::Remains(const File& file) {
  std::string bytes(FactsOf(file.handle.get()).st_size, '\0');
  PCHECK(pread(file.handle.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  const size_t synced = std::min(file.synced, bytes.size());
  const size_t unsynced = bytes.size() - synced;
  const auto sizes = std::to_array<size_t>({0, random_() % (unsynced + 1), unsynced, unsynced});
  bytes.resize(synced + sizes[random_() % sizes.size()]);

  const uint64_t spoil_one_in = std::to_array({1, 2, 20, 1'000'000})[random_() % 4];
  for (size_t at = synced, end = 0; at < bytes.size(); at = end) {
    end = std::min(bytes.size(), (at / kSectorBytes + 1) * kSectorBytes);
    if (random_() % spoil_one_in != 0) continue;
    const bool zeroed = random_() % 2 == 0;
    for (size_t i = at; i < end; ++i) bytes[i] = zeroed ? '\0' : static_cast<char>(random_());
  }
  return bytes;
}

void DiskModel::Cut() {
  std::optional<Inside> inside;
  if (!in_model) inside.emplace();
  if (std::exchange(cut_, true)) return;
  fs::create_directory(remains_);
  for (const auto& [path, inode] : listings_[random_() % listings_.size()]) {
    if (inode == 0) {
      fs::create_directory(remains_ / path);
    } else {
      WriteFile(remains_ / path, Remains(files_.at(inode)));
    }
  }
}

int64_t DiskModel::Run(Call kind, int fd, const fs::path& path,
                       const std::function<int64_t(bool)>& call) {
  if (!cut_ && (plan_.count_log || path.extension() != ".log") && --plan_.cut_at == 0) {
    victim_ = KindOf(path);
    Cut();
  }
  if (kind != Call::kName && plan_.fail_one_in > 0 && random_() % plan_.fail_one_in == 0) {
    if (kind == Call::kWrite) call(true);
    errno = random_() % 2 == 0 ? EIO : ENOSPC;
    return -1;
  }
  // The real disk need not be waited for.
  const int64_t result = kind == Call::kSync ? 0 : call(false);
  const int error = errno;
  if (!cut_ && kind == Call::kSync) Sync(fd, path);
  if (!cut_ && kind == Call::kName) List();
  errno = error;
  return result;
}

int64_t DiskModel::Intercept(Call kind, int fd, const char* path,
                             const std::function<int64_t(bool)>& call, size_t offset) {
  if (in_model) return call(false);
  const Inside inside;
  if (current == nullptr) return call(false);
  const fs::path full = PathOf(fd, path);
  if (!full.native().starts_with(current->root_.native())) return call(false);
  if (offset != kAtEnd) current->Overwrite(fd, offset);
  return current->Run(kind, fd, full, call);
}

namespace {

using Call = DiskModel::Call;

template <class Result, class... Args>
Result Real(const char* name, Args... args) {
  return reinterpret_cast<Result (*)(Args...)>(dlsym(RTLD_NEXT, name))(args...);
}

template <class... Args>
int Wrap(const char* name, Call kind, int fd, const char* path, Args... args) {
  return static_cast<int>(
      DiskModel::Intercept(kind, fd, path, [&](bool) { return Real<int>(name, args...); }));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ssize_t write(int fd, const void* bytes, size_t size) {
  return DiskModel::Intercept(Call::kWrite, fd, nullptr, [&](bool part) {
    return Real<ssize_t>("write", fd, bytes, part ? size / 2 : size);
  });
}

ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  return DiskModel::Intercept(
      Call::kWrite, fd, nullptr,
      [&](bool part) { return Real<ssize_t>("pwrite", fd, bytes, part ? size / 2 : size, offset); },
      offset);
}

ssize_t sendfile(int fd, int from, off_t* offset, size_t size) noexcept {
  return DiskModel::Intercept(Call::kWrite, fd, nullptr, [&](bool part) {
    return Real<ssize_t>("sendfile", fd, from, offset, part ? size / 2 : size);
  });
}

int open(const char* path, int flags, ...) {
  if ((flags & O_CREAT) == 0) return Real<int>("open", path, flags);
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = va_arg(arguments, mode_t);
  va_end(arguments);
  return Wrap("open", Call::kName, AT_FDCWD, path, path, flags, mode);
}

int ftruncate(int fd, off_t size) noexcept {
  return Wrap("ftruncate", Call::kName, fd, nullptr, fd, size);
}
int fsync(int fd) { return Wrap("fsync", Call::kSync, fd, nullptr, fd); }
int fdatasync(int fd) { return Wrap("fdatasync", Call::kSync, fd, nullptr, fd); }
// A sanitizer calls this for its reports' directory, before any checked code can run.
[[gnu::no_sanitize("address", "thread", "undefined")]] int mkdir(const char* path,
                                                                 mode_t mode) noexcept {
  if (!ever_modelled) return static_cast<int>(syscall(SYS_mkdirat, AT_FDCWD, path, mode));
  return Wrap("mkdir", Call::kName, AT_FDCWD, path, path, mode);
}
int rename(const char* from, const char* to) noexcept {
  return Wrap("rename", Call::kName, AT_FDCWD, to, from, to);
}
int unlink(const char* path) noexcept { return Wrap("unlink", Call::kName, AT_FDCWD, path, path); }
int rmdir(const char* path) noexcept { return Wrap("rmdir", Call::kName, AT_FDCWD, path, path); }
int remove(const char* path) noexcept { return Wrap("remove", Call::kName, AT_FDCWD, path, path); }
int unlinkat(int fd, const char* path, int flags) noexcept {
  return Wrap("unlinkat", Call::kName, fd, path, fd, path, flags);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace rr::testing
