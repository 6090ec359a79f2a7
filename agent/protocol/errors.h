#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <utility>

#include "agent/protocol/api.pb.h"
#include "agent/protocol/limits.h"
#include "base/text.h"

#define RR_RETURN_IF_REFUSED(expression)                           \
  do {                                                             \
    if (::rr::MaybeError rr_error = (expression)) return rr_error; \
  } while (false)

namespace rr {

// Why a request is refused, if it is.
using MaybeError = std::optional<api::Error>;

template <class... Args>
api::Error MakeError(api::Error::Code code, fmt::format_string<Args...> format, Args&&... args) {
  constexpr size_t kMaxMessageBytes = 2048;
  api::Error error;
  error.set_code(code);
  // Clients print and log this, and it quotes their data.
  error.set_message(Printable(fmt::format(format, std::forward<Args>(args)...), kMaxMessageBytes));
  return error;
}

template <class... Args>
api::Error InvalidArgument(fmt::format_string<Args...> format, Args&&... args) {
  return MakeError(api::Error::INVALID_ARGUMENT, format, std::forward<Args>(args)...);
}

inline MaybeError CheckLimit(std::string_view what, size_t amount, size_t limit,
                             std::string_view unit = "bytes") {
  if (amount <= limit) return std::nullopt;
  return MakeError(api::Error::TOO_LARGE, "{} has {} {}; the limit is {}", what, amount, unit,
                   limit);
}

// Called as a request is read, with the fields so far and the present depth.
inline MaybeError CheckShape(size_t fields, size_t depth) {
  if (fields <= limits::kRequestFields && depth <= limits::kRequestDepth) return std::nullopt;
  return MakeError(api::Error::TOO_LARGE, "the request passes the limit of {} fields or {} levels",
                   limits::kRequestFields, limits::kRequestDepth);
}

// Applies `check` to each item, and names the first one that is refused.
template <class Items, class Check>
MaybeError CheckEach(std::string_view field, const Items& items, Check check) {
  for (int i = 0; i < items.size(); ++i) {
    if (MaybeError error = check(items[i])) {
      error->set_operation(fmt::format("{}[{}]", field, i));
      return error;
    }
  }
  return std::nullopt;
}

}  // namespace rr
