#pragma once

#include <string>
#include <string_view>

namespace rr {

bool IsUtf8(std::string_view bytes);

// Makes users' bytes safe for a terminal or a log: control characters and bytes that are not UTF-8
// become \xNN. Text longer than `max_bytes` is cut, and ends in "...".
std::string Printable(std::string_view bytes, size_t max_bytes = std::string_view::npos);

// For a Protobuf string: the bytes themselves if they are UTF-8, and otherwise made printable.
inline std::string AsText(std::string_view bytes) {
  return IsUtf8(bytes) ? std::string(bytes) : Printable(bytes);
}

}  // namespace rr
