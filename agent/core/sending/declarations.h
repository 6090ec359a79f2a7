#pragma once

#include "agent/protocol/errors.h"
#include "storage/records.pb.h"

namespace rr {

// Adds a declare request's items to `topology`, or takes them out. An exchange or a queue replaces
// one of the same name. After an error `topology` is part changed.
MaybeError MergeDeclarations(const api::Declare& request, storage::Topology& topology);

}  // namespace rr
