#pragma once

#include <string>

#include "agent/link/wire.h"
#include "storage/records.pb.h"

namespace rr {

// Copies a content header into the message. Returns why the message cannot be handed to an
// application, or nothing if it can.
std::string ReadContentHeader(const Frame& frame, storage::InboxRecord& message);

}  // namespace rr
