// The framing of RocksDB's logs and manifests. Private to storage/.
//
// RocksDB's own reader is not public, and gives up a whole 32 KiB block for one bad byte.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace rr::storage {

struct LogRecord {
  std::string_view bytes;
  // Offsets in the file, framing included.
  uint64_t begin = 0;
  uint64_t end = 0;
};

// A batch can end in this many zeros, so a log's used bytes may include as many that are not.
inline constexpr uint64_t kSlackBytes = 1;

// How much of a log comes before the zeros that are written ahead. A live log is written in order,
// so none of that part will change.
absl::StatusOr<uint64_t> UsedBytesOfLog(const std::filesystem::path& path);

// Visits each record that is whole within the first `size` bytes.
absl::Status ReadLog(const std::filesystem::path& path, uint64_t size,
                     absl::FunctionRef<void(const LogRecord&)> visit);

// Whether only padding lies between two offsets.
bool AreAdjacent(uint64_t end, uint64_t begin);

void AppendToLog(std::string_view record, std::string& log);

}  // namespace rr::storage
