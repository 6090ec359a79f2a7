// The operator's retry, skip and release.
#pragma once

#include "agent/core/receiving/receiving.h"
#include "agent/core/sending/relay.h"

namespace rr {

enum class Repair : uint8_t { kRetry, kSkip, kRelease };

// Searches a bounded part of the box, so that commits are not kept waiting.
MaybeError MakeRepair(Repair repair, const api::Selection& selection, Relay& relay,
                      Receiving& receiving, api::SelectionReply& reply);

}  // namespace rr
