#pragma once

#include <string>

#include "agent/protocol/api.pb.h"

namespace rr::ctl {

// Answers "is my data getting out, and if not, why?"
std::string StatusScreen(const api::StatusReply& status);

}  // namespace rr::ctl
