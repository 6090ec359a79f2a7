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

// Visits each record that is whole, and returns the size that the file had at the start. Whatever
// is added meanwhile is not read.
absl::StatusOr<uint64_t> ReadLog(const std::filesystem::path& path,
                                 absl::FunctionRef<void(const LogRecord&)> visit);

// Whether only padding lies between two offsets.
bool AreAdjacent(uint64_t end, uint64_t begin);

void AppendToLog(std::string_view record, std::string& log);

}  // namespace rr::storage
