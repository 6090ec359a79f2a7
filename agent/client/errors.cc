#include "agent/client/errors.h"

#include <string>

#include "absl/strings/cord.h"

namespace rr {
namespace {

constexpr absl::string_view kErrorPayload = "rr.api.Error";

absl::StatusCode StatusCodeOf(api::Error::Code code) {
  switch (code) {
    case api::Error::INVALID_ARGUMENT:
    case api::Error::TOO_LARGE:
      return absl::StatusCode::kInvalidArgument;
    case api::Error::CONDITION_FAILED:
      return absl::StatusCode::kFailedPrecondition;
    case api::Error::LEASE_LOST:
      return absl::StatusCode::kAborted;
    case api::Error::STORE_FULL:
      return absl::StatusCode::kResourceExhausted;
    case api::Error::PERMISSION_DENIED:
      return absl::StatusCode::kPermissionDenied;
    case api::Error::NOT_FOUND:
      return absl::StatusCode::kNotFound;
    case api::Error::UNAVAILABLE:
      return absl::StatusCode::kUnavailable;
    default:
      return absl::StatusCode::kUnknown;
  }
}

}  // namespace

absl::Status StatusOf(const api::Error& error) {
  absl::Status status(StatusCodeOf(error.code()), error.message());
  status.SetPayload(kErrorPayload, absl::Cord(error.SerializeAsString()));
  return status;
}

api::Error ErrorOf(const absl::Status& status) {
  api::Error error;
  if (const auto payload = status.GetPayload(kErrorPayload)) {
    error.ParseFromString(std::string(*payload));
  }
  return error;
}

}  // namespace rr
