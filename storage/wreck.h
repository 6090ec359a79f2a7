// Reads what can still be read of a damaged store. Private to storage/.
#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "storage/engine.h"
#include "storage/keys.h"

namespace rr::storage {

class Wreck {
 public:
  // Changes nothing. Fails if the manifest is damaged, since only it says which files count.
  static absl::StatusOr<std::unique_ptr<Wreck>> Open(const std::filesystem::path& dir);

  // Visits records in key order. Where a table's block is bad, the other tables answer, so a record
  // there may be missing, out of date, or back from deletion.
  template <class Record, class Visit>
  void Each(const Range<Record>& range, Visit visit) {
    Scan(range.family, range.begin, range.end, [&](std::string_view key, std::string_view value) {
      Record record;
      if (!record.ParseFromArray(value.data(), static_cast<int>(value.size()))) {
        return NoteDoubt(range.family, key, key);
      }
      visit(Key<Record>{range.family, std::string(key)}, record);
    });
  }

  const DamagedFiles& files() const { return files_; }
  // The stretches of keys that Each could not read in full.
  const std::set<std::string>& doubts() const { return doubts_; }
  // A failure that is not damage, and so may pass. Nothing is given up over one.
  const absl::Status& status() const { return status_; }

 private:
  using Visitor = absl::FunctionRef<void(std::string_view key, std::string_view value)>;

  absl::Status Inspect(const std::filesystem::path& dir);
  void Scan(Family family, std::string from, const std::string& end, Visitor visit);
  void NoteDoubt(Family family, std::string_view from, std::string_view to);

  Leniency leniency_;
  std::unique_ptr<Engine> all_tables_;
  std::unique_ptr<Engine> sound_tables_;
  DamagedFiles files_;
  std::set<std::string> doubts_;
  absl::Status status_;
};

}  // namespace rr::storage
