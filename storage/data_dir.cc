#include "storage/data_dir.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/units.h"
#include "storage/store.h"

namespace rr::storage {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUnfinishedFormatFile = "FORMAT.new";
constexpr std::string_view kFormatPrefix = "reliable-rabbit store ";

// A staged store's name while the old files are removed, and then while its own are moved up.
constexpr std::string_view kReadyDir = "rebuild.ready";
constexpr std::string_view kMovingDir = "rebuild.moving";

// As RocksDB's files are, and an operator's stray notes are not.
bool IsNumbered(const fs::path& file) {
  return file.stem().native().find_first_not_of("0123456789") == std::string::npos;
}

bool Exists(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

absl::Status Rename(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) return SystemError("cannot write {}", to.string());
  return SyncDirectory(to.parent_path());
}

absl::Status Remove(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  return error ? Failure("cannot remove {}: {}", path.string(), error.message()) : absl::OkStatus();
}

// Lists first, so that `visit` may change the directory.
template <class Visit>
absl::Status EachFile(const fs::path& dir, Visit visit) {
  std::error_code error;
  const std::vector<fs::path> files(fs::directory_iterator(dir, error), {});
  if (error) return Failure("cannot list {}: {}", dir.string(), error.message());
  for (const fs::path& file : files) RR_RETURN_IF_ERROR(visit(file));
  return absl::OkStatus();
}

// RocksDB's DestroyDB would start its own logger, which aborts on a full disk.
absl::Status RemoveOldStore(const fs::path& dir) {
  RR_RETURN_IF_ERROR(EachFile(dir, [](const fs::path& file) {
    const std::string name = file.filename();
    const bool old =
        IsCatalogue(file) || IsData(file) || name.starts_with("OPTIONS-") || name == kDamagedDir;
    return old ? Remove(file) : absl::OkStatus();
  }));
  return SyncDirectory(dir);
}

Descriptor OpenDirectory(const fs::path& dir) {
  return Descriptor(open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

// Each new directory's entry is synced, or a power cut could take the whole store with it.
absl::Status MakeDirectories(const fs::path& dir, mode_t mode) {
  if (Exists(dir)) return absl::OkStatus();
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
  // The directory may have been made for the agent. If it is another user's, its mode is their
  // choice.
  chmod(dir.c_str(), 0700);
  const std::string text = fmt::format("{}{}\n", kFormatPrefix, kFormatVersion);
  RR_RETURN_IF_ERROR(WriteSynced(dir / kUnfinishedFormatFile, text));
  // Whatever an earlier try left behind holds no commit.
  return RemoveOldStore(dir);
}

absl::Status WriteSynced(const fs::path& path, std::string_view text) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (!file || write(file.get(), text.data(), text.size()) != std::ssize(text) ||
      fsync(file.get()) != 0) {
    return SystemError("cannot write {}", path.string());
  }
  return SyncDirectory(path.parent_path());
}

absl::Status FinishStore(const fs::path& dir) {
  return Rename(dir / kUnfinishedFormatFile, dir / kFormatFile);
}

absl::Status AdoptStagedStore(const fs::path& dir) {
  RR_RETURN_IF_ERROR(SyncDirectory(dir / kStagingDir));
  RR_RETURN_IF_ERROR(Rename(dir / kStagingDir, dir / kReadyDir));
  return SettleStagedStore(dir);
}

// The directory may be the root of its file system, so it cannot be swapped whole.
absl::Status SettleStagedStore(const fs::path& dir) {
  if (Exists(dir / kReadyDir)) {
    RR_RETURN_IF_ERROR(SyncDirectory(dir));
    RR_RETURN_IF_ERROR(RemoveOldStore(dir));
    RR_RETURN_IF_ERROR(Rename(dir / kReadyDir, dir / kMovingDir));
  }
  if (Exists(dir / kMovingDir)) {
    RR_RETURN_IF_ERROR(EachFile(dir / kMovingDir, [&](const fs::path& file) {
      return Rename(file, dir / file.filename());
    }));
    RR_RETURN_IF_ERROR(Remove(dir / kMovingDir));
    RR_RETURN_IF_ERROR(SyncDirectory(dir));
  }
  return Exists(dir / kFormatFile) ? Remove(dir / kStagingDir) : absl::OkStatus();
}

absl::Status MakeNewDirectory(const fs::path& dir) {
  if (mkdir(dir.c_str(), 0700) != 0) return SystemError("cannot create {}", dir.string());
  return SyncDirectory(dir / "..");
}

absl::Status MakeDirectoryOutside(const fs::path& dir, const fs::path& target) {
  std::error_code error;
  const std::string inside = fs::weakly_canonical(dir, error) / "";
  if (fs::weakly_canonical(target, error).string().starts_with(inside)) {
    return Failure("{} is inside the data directory", target.string());
  }
  return MakeNewDirectory(target);
}

absl::Status CopySynced(const fs::path& from, const fs::path& to, const std::stop_token& stop,
                        uint64_t max_bytes) {
  const Descriptor in(open(from.c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor out(open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  ssize_t copied = in && out ? 1 : -1;
  while (copied > 0 && !stop.stop_requested()) {
    copied = sendfile(out.get(), in.get(), nullptr, std::min(kMiB, max_bytes));
    max_bytes -= copied;
  }
  if (copied > 0) return Failure("the agent is stopping");
  if (copied < 0 || fsync(out.get()) != 0) return SystemError("cannot write {}", to.string());
  return absl::OkStatus();
}

bool IsCatalogue(const fs::path& file) {
  const std::string name = file.filename();
  return name == "CURRENT" || name.starts_with("MANIFEST-");
}

bool IsLog(const fs::path& file) { return IsNumbered(file) && file.extension() == ".log"; }

bool IsData(const fs::path& file) {
  return IsLog(file) || (IsNumbered(file) && file.extension() == ".sst");
}

bool HasLog(const fs::path& dir) {
  std::error_code error;
  return std::any_of(fs::directory_iterator(dir, error), {}, IsLog) || error;
}

absl::Status CheckFormat(const fs::path& dir) {
  if (!OpenDirectory(dir)) return SystemError("cannot open it as a directory");
  if (Exists(dir / kReadyDir) || Exists(dir / kMovingDir)) {
    return Failure("a rebuilt store is being moved into it, which the agent will finish");
  }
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
