#pragma once

#include <string>

#include "agent/protocol/api.pb.h"

namespace rr::ctl {

// Answers "is my data getting out, and if not, why?"
std::string StatusScreen(const api::StatusReply& status);

// One line on how the outbox is emptying, or on why it is not.
std::string DrainProgress(const api::StatusReply& status);

}  // namespace rr::ctl
