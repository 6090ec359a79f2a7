// The pieces that keys are made of.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace rr::storage {

// Builds a key that sorts by its parts, in order.
class KeyWriter {
 public:
  KeyWriter() = default;
  explicit KeyWriter(char tag) : bytes_(1, tag) {}

  KeyWriter& Byte(int value) {
    bytes_.push_back(static_cast<char>(value));
    return *this;
  }
  KeyWriter& Number(uint64_t value) {
    for (int shift = 56; shift >= 0; shift -= 8) {
      bytes_.push_back(static_cast<char>(value >> shift));
    }
    return *this;
  }
  // For text with no NUL in it.
  KeyWriter& Name(std::string_view name) {
    bytes_.append(name).push_back('\0');
    return *this;
  }
  // For any bytes, up to 65,535 of them. Sorts by length first.
  KeyWriter& Sized(std::string_view bytes) {
    bytes_.push_back(static_cast<char>(bytes.size() >> 8));
    bytes_.push_back(static_cast<char>(bytes.size()));
    return Rest(bytes);
  }
  // For any bytes, as the last part.
  KeyWriter& Rest(std::string_view bytes) {
    bytes_.append(bytes);
    return *this;
  }
  std::string Take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Takes a key apart. A key that is too short yields zeros and empty text, never a crash.
class KeyReader {
 public:
  explicit KeyReader(std::string_view key) : rest_(key) {}

  uint8_t Byte() { return static_cast<uint8_t>(Unsigned(1)); }
  uint64_t Number() { return Unsigned(sizeof(uint64_t)); }
  std::string_view Name() {
    const std::string_view name = Take(rest_.find('\0'));
    Take(1);
    return name;
  }
  std::string_view Sized() { return Take(Unsigned(2)); }
  std::string_view Rest() { return Take(rest_.size()); }

 private:
  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  uint64_t Unsigned(size_t size) {
    uint64_t value = 0;
    for (const char byte : Take(size)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }

  std::string_view rest_;
};

// The least key above all that start with `prefix`, which must have a byte other than 0xff.
inline std::string PrefixEnd(std::string prefix) {
  while (prefix.back() == '\xff') prefix.pop_back();
  prefix.back() = static_cast<char>(static_cast<uint8_t>(prefix.back()) + 1);
  return prefix;
}

}  // namespace rr::storage
