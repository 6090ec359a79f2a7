// Short ways to make and pass on absl::Status.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RR_RETURN_IF_ERROR(expression)                                            \
  do {                                                                            \
    if (absl::Status rr_status = (expression); !rr_status.ok()) return rr_status; \
  } while (false)

namespace rr {

inline std::string_view Reason(const absl::Status& status) {
  return {status.message().data(), status.message().size()};
}

template <class... Args>
absl::Status Invalid(fmt::format_string<Args...> format, Args&&... args) {
  return absl::InvalidArgumentError(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
absl::Status Failure(fmt::format_string<Args...> format, Args&&... args) {
  return absl::FailedPreconditionError(fmt::format(format, std::forward<Args>(args)...));
}

// What was being done, then what errno says. ResourceExhausted if the disk is full.
template <class... Args>
absl::Status SystemError(fmt::format_string<Args...> format, Args&&... args) {
  const std::error_code error(errno, std::generic_category());
  const bool no_space = errno == ENOSPC || errno == EDQUOT;
  return {no_space ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kUnavailable,
          fmt::format("{}: {}", fmt::format(format, std::forward<Args>(args)...), error.message())};
}

// The same status, with `context` in front of its reason.
inline absl::Status Explain(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), fmt::format("{}: {}", context, Reason(status))};
}

}  // namespace rr
