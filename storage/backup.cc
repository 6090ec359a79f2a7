#include "storage/backup.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/status.h"
#include "base/units.h"
#include "storage/data_dir.h"
#include "storage/pinned_files.h"

namespace rr::storage {
namespace {

namespace fs = std::filesystem;

absl::Status CopyFile(const fs::path& from, const fs::path& to, const std::stop_token& stop) {
  const Descriptor in(open(from.c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor out(open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  ssize_t copied = in && out ? 1 : -1;
  while (copied > 0 && !stop.stop_requested())
    copied = sendfile(out.get(), in.get(), nullptr, kMiB);
  if (copied > 0) return Failure("the agent is stopping");
  if (copied < 0 || fsync(out.get()) != 0) return SystemError("cannot write {}", to.string());
  return absl::OkStatus();
}

absl::Status Fill(const fs::path& dir, const fs::path& target, const std::stop_token& stop) {
  const auto pinned = PinnedFiles::Pin(dir);
  RR_RETURN_IF_ERROR(pinned.status());
  for (const fs::directory_entry& file : fs::directory_iterator((*pinned)->path())) {
    RR_RETURN_IF_ERROR(CopyFile(file, target / file.path().filename(), stop));
  }
  RR_RETURN_IF_ERROR(SyncDirectory(target));
  RR_RETURN_IF_ERROR(CopyFile(dir / kFormatFile, target / kFormatFile, stop));
  RR_RETURN_IF_ERROR(SyncDirectory(target));
  return SyncDirectory(target / "..");
}

}  // namespace

absl::Status Backup(const fs::path& dir, const fs::path& target, const std::stop_token& stop) {
  std::error_code error;
  const std::string inside = fs::weakly_canonical(dir, error) / "";
  if (fs::weakly_canonical(target, error).string().starts_with(inside)) {
    return Failure("{} is inside the data directory", target.string());
  }
  if (mkdir(target.c_str(), 0700) != 0) return SystemError("cannot create {}", target.string());
  absl::Status status = Fill(dir, target, stop);
  if (!status.ok()) fs::remove_all(target, error);
  return status;
}

}  // namespace rr::storage
