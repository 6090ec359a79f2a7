#include "storage/salvage.h"

#include <fmt/format.h>
#include <glog/logging.h>

#include <fstream>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "storage/data_dir.h"
#include "storage/rebuild.h"
#include "storage/verify.h"

namespace rr::storage {
namespace {

namespace fs = std::filesystem;
using Report = std::vector<std::string>;

// These keep `status` small, however bad the card.
constexpr size_t kMaxLinesOfAKind = 10;
constexpr size_t kMaxLines = 100;
// The share of the cap that the copies of damaged files may take.
constexpr uint64_t kKeptPercent = 5;

template <class Lines>
void AddSome(const Lines& lines, Report& report) {
  size_t count = 0;
  for (const std::string& line : lines) {
    if (++count <= kMaxLinesOfAKind) report.push_back(Printable(line));
  }
  if (count > kMaxLinesOfAKind) {
    report.push_back(fmt::format("and {} more", count - kMaxLinesOfAKind));
  }
}

Report DescribeFiles(const Wreck& wreck) {
  Report lines;
  for (const auto& [name, fault] : wreck.files()) {
    lines.push_back(fmt::format("damage in {}: {}", name, fault));
  }
  return lines;
}

absl::StatusOr<Report> Fill(Wreck& wreck, const fs::path& staging, uint64_t max_bytes) {
  absl::StatusOr<Store> store = Store::Open(staging, max_bytes);
  RR_RETURN_IF_ERROR(store.status());
  Rebuild rebuild(wreck, *store);
  RR_RETURN_IF_ERROR(rebuild.Run());
  absl::Status verdict;
  Verify(*store, [&](const std::string& fault) {
    verdict.Update(Failure("the new store is not sound: {}", fault));
  });
  RR_RETURN_IF_ERROR(verdict);

  Report report;
  AddSome(DescribeFiles(wreck), report);
  AddSome(wreck.doubts(), report);
  AddSome(rebuild.losses, report);
  return report;
}

// Adds to what `dir` reports already.
absl::Status WriteReport(const fs::path& dir, const Report& news, const fs::path& staging) {
  Report lines = ReportedDamage(dir);
  lines.insert(lines.end(), news.begin(), news.end());
  if (lines.empty()) return absl::OkStatus();
  const auto first = lines.end() - static_cast<ptrdiff_t>(std::min(lines.size(), kMaxLines));
  return WriteSynced(staging / kDamageFile,
                     fmt::format("{}\n", fmt::join(first, lines.end(), "\n")));
}

absl::Status KeepCopies(const Wreck& wreck, const fs::path& dir, uint64_t room, Report& report) {
  const fs::path copies = dir / kStagingDir / kDamagedDir;
  RR_RETURN_IF_ERROR(MakeNewDirectory(copies));
  size_t kept = 0;
  for (const auto& [name, fault] : wreck.files()) {
    std::error_code missing;
    const uint64_t size = fs::file_size(dir / name, missing);
    if (missing || (size > room && kept > 0)) continue;
    RR_RETURN_IF_ERROR(CopySynced(dir / name, copies / name));
    room -= std::min(room, size);
    ++kept;
  }
  report.push_back(
      fmt::format("the store was rebuilt; {}/ has copies of {} of its {} damaged files",
                  kDamagedDir, kept, wreck.files().size()));
  return SyncDirectory(copies);
}

absl::Status CheckRoom(const fs::path& dir) {
  uint64_t bytes = 0;
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator(dir, error)) {
    if (const uint64_t size = file.file_size(error); !error) bytes += size;
  }
  // The new store's log and compactions take some too.
  const uint64_t needed = bytes + bytes / 4 + 4 * kMiB;
  const uint64_t free = fs::space(dir, error).available;
  if (free >= needed) return absl::OkStatus();
  return Failure("that takes {}, and the file system has {} free", FormatSize(needed),
                 FormatSize(free));
}

absl::Status StageRepair(const fs::path& dir, uint64_t max_bytes, const absl::Status& cause) {
  RR_RETURN_IF_ERROR(CheckRoom(dir));
  const auto wreck = Wreck::Open(dir);
  RR_RETURN_IF_ERROR(wreck.status());
  absl::StatusOr<Report> report = Fill(**wreck, dir / kStagingDir, max_bytes);
  RR_RETURN_IF_ERROR(report.status());
  if ((*wreck)->files().empty()) report->insert(report->begin(), Printable(Reason(cause)));
  RR_RETURN_IF_ERROR(KeepCopies(**wreck, dir, max_bytes / 100 * kKeptPercent, *report));
  for (const std::string& line : *report) LOG(ERROR) << line;
  return WriteReport(dir, *report, dir / kStagingDir);
}

}  // namespace

absl::StatusOr<Report> FindDamagedFiles(const fs::path& dir) {
  const auto wreck = Wreck::Open(dir);
  RR_RETURN_IF_ERROR(wreck.status());
  return DescribeFiles(**wreck);
}

absl::StatusOr<Report> Salvage(const fs::path& dir, const fs::path& target) {
  const auto wreck = Wreck::Open(dir);
  RR_RETURN_IF_ERROR(
      Explain(fmt::format("cannot read the store in {}", dir.string()), wreck.status()));
  RR_RETURN_IF_ERROR(MakeDirectoryOutside(dir, target));
  absl::StatusOr<Report> report = Fill(**wreck, target / kStagingDir, kDefaultMaxBytes);
  absl::Status status = report.status();
  if (status.ok()) status = WriteReport(dir, *report, target / kStagingDir);
  if (status.ok()) status = AdoptStagedStore(target);
  if (status.ok()) return report;
  std::error_code ignored;
  fs::remove_all(target, ignored);
  return status;
}

absl::Status Repair(const fs::path& dir, uint64_t max_bytes, const absl::Status& cause) {
  const absl::StatusOr<Descriptor> lock = LockDirectory(dir);
  RR_RETURN_IF_ERROR(lock.status());
  RR_RETURN_IF_ERROR(SettleStagedStore(dir));
  const absl::Status staged = StageRepair(dir, max_bytes, cause);
  if (staged.ok()) return AdoptStagedStore(dir);
  SettleStagedStore(dir).IgnoreError();
  if (staged == cause) return cause;
  return absl::DataLossError(
      fmt::format("{}; it cannot be rebuilt: {}", Reason(cause), Reason(staged)));
}

Report ReportedDamage(const fs::path& dir) {
  Report lines;
  std::ifstream file(dir / kDamageFile);
  for (std::string line; lines.size() < kMaxLines && std::getline(file, line);) {
    lines.push_back(AsText(line));
  }
  return lines;
}

absl::Status ClearDamage(const fs::path& dir) {
  if (unlink((dir / kDamageFile).c_str()) != 0 && errno != ENOENT) {
    return SystemError("cannot remove {}", kDamageFile);
  }
  return SyncDirectory(dir);
}

}  // namespace rr::storage
