#pragma once

#include <string>
#include <string_view>

namespace rr {

// Editors on Windows start a file with this.
inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool IsUtf8(std::string_view bytes);

// Makes users' bytes safe for a terminal or a log: control characters and bytes that are not UTF-8
// become \xNN. Text longer than `max_bytes` is cut, and ends in "...".
std::string Printable(std::string_view bytes, size_t max_bytes = std::string_view::npos);

// At most `max_bytes` of UTF-8 text, ending at a whole character.
inline std::string_view CutText(std::string_view text, size_t max_bytes) {
  while (max_bytes > 0 && max_bytes < text.size() && (text[max_bytes] & 0xc0) == 0x80) --max_bytes;
  return text.substr(0, max_bytes);
}

// For a Protobuf string: the bytes themselves if they are UTF-8, and otherwise made printable.
inline std::string AsText(std::string_view bytes) {
  return IsUtf8(bytes) ? std::string(bytes) : Printable(bytes);
}

}  // namespace rr
