// Remembers the reply to a commit that has an idempotency key.
#pragma once

#include <string>
#include <string_view>

#include "agent/core/retention.h"
#include "agent/protocol/errors.h"

namespace rr {

// For one commit. Does nothing if it has no key.
class Idempotency {
 public:
  Idempotency(Turn& turn, Retention& retention, std::string_view application,
              const api::Commit& commit);

  // If the commit has been made before, fills in its reply, marked as replayed.
  MaybeError Replay(api::CommitReply& reply);
  void Record(const api::CommitReply& reply);

 private:
  Turn& turn_;
  Retention& retention_;
  storage::ScopedName key_;
  std::string fingerprint_;
};

}  // namespace rr
