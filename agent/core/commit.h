#pragma once

#include <string>

#include "agent/core/outbox.h"
#include "agent/core/turn.h"
#include "agent/protocol/errors.h"

namespace rr {

// Checks the whole commit, and only then adds it to the turn's batch. Takes its payloads.
MaybeError Commit(Turn& turn, Outbox& outbox, const std::string& application, api::Commit& commit,
                  api::CommitReply& reply);

}  // namespace rr
