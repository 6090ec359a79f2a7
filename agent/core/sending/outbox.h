// The way into the outbox: checks a message, and gives it its id and its place in its chain.
#pragma once

#include <string>

#include "agent/core/retention.h"
#include "agent/core/sending/relay.h"
#include "agent/protocol/errors.h"

namespace rr {

// Refuses whatever could never be published, so that it cannot poison the outbox.
MaybeError CheckMessage(const api::Message& message);

// An upper bound on the size of the frame that carries the message's properties, less its lineage.
size_t HeaderFrameSize(const storage::OutboxRecord& message);

class Outbox {
 public:
  Outbox(Turn& turn, Retention& retention, Catalogue& catalogue, Relay& relay)
      : turn_(turn), retention_(retention), catalogue_(catalogue), relay_(relay) {}

  // Takes the contents of a checked message, and returns its id.
  std::string Append(const std::string& application, api::Message& message);

 private:
  void StoreSchedule(const api::Message& message);
  void JoinChain(const std::string& group, storage::Slot& slot);
  void TakeOver(const storage::ChainRecord& head);

  Turn& turn_;
  Retention& retention_;
  Catalogue& catalogue_;
  Relay& relay_;
  // Reused, to spare each message its allocations.
  storage::OutboxRecord record_;
};

}  // namespace rr
