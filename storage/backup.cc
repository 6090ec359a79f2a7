#include "storage/backup.h"

#include "base/status.h"
#include "storage/data_dir.h"
#include "storage/log_file.h"
#include "storage/pinned_files.h"

namespace rr::storage {
namespace {

namespace fs = std::filesystem;

absl::Status Fill(const fs::path& dir, const fs::path& target, const std::stop_token& stop) {
  const auto pinned = PinnedFiles::Pin(dir);
  RR_RETURN_IF_ERROR(pinned.status());
  for (const fs::directory_entry& file : fs::directory_iterator((*pinned)->path())) {
    // Further on, a copy could meet zeros and then what was written after it had passed them.
    const absl::StatusOr<uint64_t> size = IsLog(file) ? UsedBytesOfLog(file) : UINT64_MAX;
    RR_RETURN_IF_ERROR(size.status());
    RR_RETURN_IF_ERROR(CopySynced(file, target / file.path().filename(), stop, *size));
  }
  if (std::error_code error; fs::exists(dir / kDamageFile, error)) {
    RR_RETURN_IF_ERROR(CopySynced(dir / kDamageFile, target / kDamageFile, stop));
  }
  RR_RETURN_IF_ERROR(SyncDirectory(target));
  RR_RETURN_IF_ERROR(CopySynced(dir / kFormatFile, target / kFormatFile, stop));
  return SyncDirectory(target);
}

}  // namespace

absl::Status Backup(const fs::path& dir, const fs::path& target, const std::stop_token& stop) {
  RR_RETURN_IF_ERROR(MakeDirectoryOutside(dir, target));
  std::error_code error;
  absl::Status status = Fill(dir, target, stop);
  if (!status.ok()) fs::remove_all(target, error);
  return status;
}

}  // namespace rr::storage
