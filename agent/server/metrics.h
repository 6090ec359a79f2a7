#pragma once

#include <string>

#include "agent/protocol/api.pb.h"

namespace rr {

// The status, in Prometheus's text format.
std::string FormatMetrics(const api::StatusReply& status);

}  // namespace rr
