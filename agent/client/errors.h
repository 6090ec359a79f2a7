// The agent's errors as absl::Status.
#pragma once

#include "absl/status/status.h"
#include "agent/protocol/api.pb.h"

namespace rr {

absl::Status StatusOf(const api::Error& error);

// The error inside a status from this library. A lost connection is OUTCOME_UNKNOWN if the request
// had been sent, and UNAVAILABLE if not.
api::Error ErrorOf(const absl::Status& status);

}  // namespace rr
