#include "storage/log_file.h"

#include <fcntl.h>
#include <rocksdb/file_checksum.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "base/descriptor.h"
#include "base/status.h"
#include "storage/key_codec.h"

namespace rr::storage {
namespace {

// A record is cut into fragments, none of which crosses a block. A fragment's header has a
// checksum of 4 bytes, a length of 2 and a type.
constexpr size_t kBlockBytes = 32768;
constexpr size_t kHeaderBytes = 7;
enum Type : uint8_t { kWhole = 1, kFirst, kMiddle, kLast };

struct Fragment {
  Type type;
  std::string_view bytes;
};

std::string Checksum(std::string_view type_and_bytes) {
  static const auto factory = rocksdb::GetFileChecksumGenCrc32cFactory();
  const auto generator = factory->CreateFileChecksumGenerator({});
  generator->Update(type_and_bytes.data(), type_and_bytes.size());
  generator->Finalize();
  const auto crc = static_cast<uint32_t>(KeyReader(generator->GetChecksum()).Number());
  const uint32_t masked = std::rotr(crc, 15) + 0xa282ead8;
  return {static_cast<char>(masked), static_cast<char>(masked >> 8),
          static_cast<char>(masked >> 16), static_cast<char>(masked >> 24)};
}

std::optional<Fragment> FragmentAt(std::string_view block, size_t at) {
  const auto byte = [&](size_t i) { return static_cast<uint8_t>(block[at + i]); };
  const size_t size = byte(4) | byte(5) << 8;
  const size_t end = at + kHeaderBytes + size;
  if (byte(6) < kWhole || byte(6) > kLast || end > block.size()) return std::nullopt;
  const auto type = static_cast<Type>(byte(6));
  if ((type == kFirst || type == kMiddle) && end != kBlockBytes) return std::nullopt;
  if ((type == kMiddle || type == kLast) && at != 0) return std::nullopt;
  if (Checksum(block.substr(at + 6, size + 1)) != block.substr(at, 4)) return std::nullopt;
  return Fragment{type, block.substr(at + kHeaderBytes, size)};
}

// Puts fragments together, and forgets a record that lacks one.
class Joiner {
 public:
  std::optional<LogRecord> Add(const Fragment& fragment, uint64_t at) {
    const uint64_t end = at + kHeaderBytes + fragment.bytes.size();
    if (fragment.type == kWhole) return LogRecord{fragment.bytes, at, end};
    if (fragment.type == kFirst) {
      bytes_.clear();
      begin_ = at;
    } else if (next_ != at) {
      return std::nullopt;
    }
    bytes_.append(fragment.bytes);
    if (fragment.type == kLast) return LogRecord{bytes_, begin_, end};
    next_ = end;
    return std::nullopt;
  }

 private:
  std::string bytes_;
  uint64_t begin_ = 0;
  std::optional<uint64_t> next_;
};

// Up to `end`, or less if the file has been trimmed.
bool ReadBlock(const Descriptor& file, uint64_t start, uint64_t end, std::string& block) {
  block.resize(std::min<uint64_t>(kBlockBytes, end - start));
  const ssize_t size = pread(file.get(), block.data(), block.size(), static_cast<off_t>(start));
  block.resize(std::max<ssize_t>(size, 0));
  return size >= 0;
}

}  // namespace

absl::StatusOr<uint64_t> UsedBytesOfLog(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat facts{};
  if (!file || fstat(file.get(), &facts) != 0) return SystemError("cannot read {}", path.string());
  std::string block;
  for (uint64_t end = facts.st_size; end > 0;) {
    const uint64_t start = end - std::min<uint64_t>(end, kBlockBytes);
    if (!ReadBlock(file, start, end, block)) return SystemError("cannot read {}", path.string());
    if (const size_t last = block.find_last_not_of('\0'); last != std::string::npos) {
      return std::min<uint64_t>(start + last + 1 + kSlackBytes, facts.st_size);
    }
    end = start;
  }
  return 0;
}

absl::Status ReadLog(const std::filesystem::path& path, uint64_t size,
                     absl::FunctionRef<void(const LogRecord&)> visit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return SystemError("cannot read {}", path.string());
  Joiner joiner;
  std::string block;
  for (uint64_t start = 0; start < size; start += kBlockBytes) {
    if (!ReadBlock(file, start, size, block)) return SystemError("cannot read {}", path.string());
    for (size_t at = 0; at + kHeaderBytes <= block.size();) {
      const std::optional<Fragment> fragment = FragmentAt(block, at);
      if (const auto record = fragment ? joiner.Add(*fragment, start + at) : std::nullopt) {
        visit(*record);
      }
      // A bad fragment's length cannot be trusted, so the next is sought at every byte.
      at += fragment ? kHeaderBytes + fragment->bytes.size() : 1;
    }
  }
  return absl::OkStatus();
}

bool AreAdjacent(uint64_t end, uint64_t begin) {
  return begin == end || (begin % kBlockBytes == 0 && begin - end < kHeaderBytes);
}

void AppendToLog(std::string_view record, std::string& log) {
  for (bool first = true; first || !record.empty(); first = false) {
    const auto room = [&] { return kBlockBytes - log.size() % kBlockBytes; };
    if (room() < kHeaderBytes) log.append(room(), '\0');
    const size_t size = std::min(record.size(), room() - kHeaderBytes);
    const bool last = size == record.size();
    std::string body(
        1, static_cast<char>(first ? (last ? kWhole : kFirst) : (last ? kLast : kMiddle)));
    body.append(record.substr(0, size));
    log.append(Checksum(body)).append({static_cast<char>(size), static_cast<char>(size >> 8)});
    log.append(body);
    record.remove_prefix(size);
  }
}

}  // namespace rr::storage
