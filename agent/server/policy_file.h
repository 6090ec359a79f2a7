#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/core/policy.h"

namespace rr {

absl::StatusOr<Policy> ReadPolicyFile(const std::string& path);

}  // namespace rr
