#include "storage/pinned_files.h"

#include <fcntl.h>

#include <cstdlib>
#include <map>
#include <string>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "storage/data_dir.h"

namespace rr::storage {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxTries = 100;

// Changes whenever a file starts or stops counting.
std::map<fs::path, uintmax_t> Outline(const fs::path& dir) {
  std::map<fs::path, uintmax_t> sizes;
  std::error_code vanished;
  for (const fs::directory_entry& entry : fs::directory_iterator(dir, vanished)) {
    if (IsCatalogue(entry)) sizes[entry] = entry.file_size(vanished);
    if (IsData(entry)) sizes[entry] = 0;
  }
  return sizes;
}

}  // namespace

absl::StatusOr<std::unique_ptr<PinnedFiles>> PinnedFiles::Pin(const fs::path& dir) {
  for (int tries = 0; tries < kMaxTries; ++tries) {
    const auto before = Outline(dir);
    RR_RETURN_IF_ERROR(CheckFormat(dir));
    auto pinned = std::make_unique<PinnedFiles>();
    absl::Status status = pinned->Link(dir);
    if (Outline(dir) != before) continue;
    if (!status.ok()) return status;
    return pinned;
  }
  return Failure("its files kept changing; try again");
}

absl::Status PinnedFiles::Link(const fs::path& dir) {
  std::error_code error;
  std::string pattern = fs::temp_directory_path(error) / "rr-snapshot-XXXXXX";
  if (error) return Failure("no temporary directory: {}", error.message());
  if (mkdtemp(pattern.data()) == nullptr) return SystemError("cannot create {}", pattern);
  path_ = pattern;
  original_ = dir;

  for (const auto& [file, size] : Outline(dir)) {
    const fs::path link = path_ / file.filename();
    if (IsCatalogue(file)) {
      fs::copy_file(file, link, error);
    } else {
      const Descriptor& held = files_.emplace_back(open(file.c_str(), O_RDONLY | O_CLOEXEC));
      if (!held) return SystemError("cannot read {}", file.filename().string());
      fs::create_symlink(fmt::format("/proc/self/fd/{}", held.get()), link, error);
    }
    if (error) return Failure("cannot read {}: {}", file.filename().string(), error.message());
  }
  return absl::OkStatus();
}

absl::Status PinnedFiles::Renamed(const absl::Status& status) const {
  return {status.code(),
          absl::StrReplaceAll(status.message(), {{path_.string(), original_.string()}})};
}

PinnedFiles::~PinnedFiles() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

}  // namespace rr::storage
