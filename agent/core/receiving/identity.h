// Who an incoming message is, and whom it follows, by its subscription's rules.
#pragma once

#include <cstdint>
#include <string>

#include "agent/core/lineage.h"
#include "storage/records.pb.h"

namespace rr {

struct Identity {
  // Any of these may be empty.
  std::string id;
  std::string producer;
  std::string group;
  std::string previous_id;
  // For a message of an agent's chain; otherwise the position is 0.
  int64_t chain = 0;
  uint64_t position = 0;
  uint64_t settled = 0;
  // As much of it as the message tells.
  Lineage lineage;
  // Why the message must be set aside, if it must.
  std::string fault;
};

// Takes the headers that it has read out of the message.
Identity Identify(const storage::SubscriptionRecord::Settings& settings,
                  storage::InboxRecord& message);

}  // namespace rr
