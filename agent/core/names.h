// The rules for names that applications choose.
#pragma once

#include <algorithm>
#include <string_view>

#include "agent/protocol/errors.h"

namespace rr {

// An application or a group. They end up in keys, headers, logs and SQL columns.
inline MaybeError CheckName(std::string_view what, std::string_view name) {
  if (name.empty()) return InvalidArgument("{} is empty", what);
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  RR_RETURN_IF_REFUSED(CheckLimit(what, std::count_if(name.begin(), name.end(), starts_character),
                                  limits::kNameCharacters, "characters"));
  const auto is_control = [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; };
  if (std::none_of(name.begin(), name.end(), is_control)) return std::nullopt;
  return InvalidArgument("{} \"{}\" has a control character", what, name);
}

inline MaybeError CheckKey(std::string_view key) {
  if (key.empty()) return InvalidArgument("key is empty");
  return CheckLimit("key", key.size(), limits::kKeyBytes);
}

inline MaybeError CheckShortString(std::string_view what, std::string_view text) {
  return CheckLimit(what, text.size(), limits::kShortStringBytes);
}

// An exchange or a queue.
inline MaybeError CheckBrokerName(std::string_view what, std::string_view name) {
  if (name.empty()) return InvalidArgument("{} is empty", what);
  // The broker would strip these when declaring, but not when routing.
  if (name.find_first_of("\r\n") != std::string_view::npos) {
    return InvalidArgument("{} \"{}\" has a line break", what, name);
  }
  return CheckShortString(what, name);
}

}  // namespace rr
