#include "storage/data_dir.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <charconv>
#include <string>
#include <string_view>

#include "base/status.h"
#include "storage/store.h"

namespace rr::storage {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUnfinishedFormatFile = "FORMAT.new";
constexpr std::string_view kFormatPrefix = "reliable-rabbit store ";

Descriptor OpenDirectory(const fs::path& dir) {
  return Descriptor(open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

// Each new directory's entry is synced, or a power cut could take the whole store with it.
absl::Status MakeDirectories(const fs::path& dir, mode_t mode) {
  if (access(dir.c_str(), F_OK) == 0) return absl::OkStatus();
  RR_RETURN_IF_ERROR(MakeDirectories(dir.parent_path(), dir.has_filename() ? 0755 : mode));
  if (mkdir(dir.c_str(), mode) != 0 && errno != EEXIST) {
    return SystemError("cannot create {}", dir.string());
  }
  return SyncDirectory(dir.parent_path());
}

}  // namespace

absl::Status SyncDirectory(const fs::path& dir) {
  const Descriptor handle = OpenDirectory(dir);
  if (!handle || fsync(handle.get()) != 0) return SystemError("cannot sync {}", dir.string());
  return absl::OkStatus();
}

absl::StatusOr<Descriptor> LockDirectory(const fs::path& dir) {
  RR_RETURN_IF_ERROR(MakeDirectories(fs::absolute(dir), 0700));
  Descriptor handle = OpenDirectory(dir);
  if (!handle) return SystemError("cannot open it as a directory");
  if (flock(handle.get(), LOCK_EX | LOCK_NB) == 0) return handle;
  if (errno != EWOULDBLOCK) return SystemError("cannot lock it");
  return Failure("it is locked by another agent; stop that one, or use another directory");
}

absl::StatusOr<bool> AwaitsStore(const fs::path& dir) {
  bool empty = true;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(dir, error)) {
    const fs::path name = entry.path().filename();
    if (name == kUnfinishedFormatFile) return true;
    // The directory may be the root of its own file system.
    if (name != "lost+found") empty = false;
  }
  if (error) return Failure("cannot list it: {}", error.message());
  return empty;
}

absl::Status BeginStore(const fs::path& dir) {
  const fs::path path = dir / kUnfinishedFormatFile;
  const std::string text = fmt::format("{}{}\n", kFormatPrefix, kFormatVersion);
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (!file || write(file.get(), text.data(), text.size()) != std::ssize(text) ||
      fsync(file.get()) != 0) {
    return SystemError("cannot write {}", kUnfinishedFormatFile);
  }
  return SyncDirectory(dir);
}

absl::Status FinishStore(const fs::path& dir) {
  if (rename((dir / kUnfinishedFormatFile).c_str(), (dir / kFormatFile).c_str()) != 0) {
    return SystemError("cannot write {}", kFormatFile);
  }
  return SyncDirectory(dir);
}

absl::Status CheckFormat(const fs::path& dir) {
  if (!OpenDirectory(dir)) return SystemError("cannot open it as a directory");
  const Descriptor file(open((dir / kFormatFile).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT) {
    return Failure("it is not a reliable-rabbit store: it has no {} file", kFormatFile);
  }
  std::array<char, 64> buffer{};
  const ssize_t size = file ? read(file.get(), buffer.data(), buffer.size()) : -1;
  if (size < 0) return SystemError("cannot read {}", kFormatFile);

  const std::string_view text(buffer.data(), size);
  int version = 0;
  if (text.starts_with(kFormatPrefix)) {
    std::from_chars(text.data() + kFormatPrefix.size(), text.data() + text.size(), version);
  }
  if (version < 1) {
    return Failure("it is not a reliable-rabbit store: its {} file is not ours", kFormatFile);
  }
  if (version > kFormatVersion) {
    return Failure("its format {} is newer than this release's {}; upgrade reliable-rabbit",
                   version, kFormatVersion);
  }
  return absl::OkStatus();
}

}  // namespace rr::storage
