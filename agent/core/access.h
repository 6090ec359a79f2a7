// Holds requests against the policy.
#pragma once

#include "agent/core/policy.h"
#include "agent/protocol/errors.h"

namespace rr {

MaybeError CheckAccess(const Rights& rights, const api::Request& request);

}  // namespace rr
