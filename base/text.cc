#include "base/text.h"

#include <fmt/core.h>
#include <google/protobuf/stubs/common.h>

#include <cstdint>

namespace rr {
namespace {

// The size of the character that `bytes` starts with, or 0 if it is not one to show.
size_t PrintableCharacter(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const std::string_view character = bytes.substr(0, 2 + (lead >= 0xe0) + (lead >= 0xf0));
  if (!IsUtf8(character)) return 0;
  const bool c1_control = lead == 0xc2 && static_cast<uint8_t>(character[1]) < 0xa0;
  return c1_control ? 0 : character.size();
}

}  // namespace

bool IsUtf8(std::string_view bytes) {
  return google::protobuf::internal::IsStructurallyValidUTF8(bytes.data(),
                                                             static_cast<int>(bytes.size()));
}

std::string Printable(std::string_view bytes, size_t max_bytes) {
  std::string text;
  while (!bytes.empty() && text.size() < max_bytes) {
    if (const size_t size = PrintableCharacter(bytes); size > 0) {
      text.append(bytes.substr(0, size));
      bytes.remove_prefix(size);
    } else {
      text.append(fmt::format("\\x{:02x}", static_cast<uint8_t>(bytes[0])));
      bytes.remove_prefix(1);
    }
  }
  if (!bytes.empty()) text.append("...");
  return text;
}

}  // namespace rr
