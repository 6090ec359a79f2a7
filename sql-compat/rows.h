// Walks a store and yields what each kind of row is made from, one at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "storage/inbox_keys.h"
#include "storage/reader.h"

namespace rr::sql {

template <class Row>
using Visit = std::function<void(const Row&)>;

struct Outgoing {
  storage::Slot slot;
  storage::OutboxRecord message;
  storage::HoldRecord hold;
  std::string error;
};
void ScanOutbox(storage::Reader& reader, const Visit<Outgoing>& visit);

// A grouped message that is in the outbox, or is the newest of its group.
struct Grouped {
  uint64_t serial = 0;
  storage::ScopedName group;
  std::string_view message_id;
  int64_t wall_time = 0;
};
void ScanGrouped(storage::Reader& reader, const Visit<Grouped>& visit);

struct Consumed {
  // From 1, in this scan.
  uint64_t number = 0;
  storage::ConsumeName name;
  storage::ConsumeRecord record;
};
void ScanConsumed(storage::Reader& reader, const Visit<Consumed>& visit);
// A message that an application consumed from several queues comes once.
void ScanConsumedAcrossQueues(storage::Reader& reader, const Visit<Consumed>& visit);

struct Failed {
  uint64_t serial = 0;
  storage::SubscriptionRecord subscription;
  storage::InboxEntry entry;
  // Without its body.
  storage::InboxRecord message;
  std::string body;
  std::string name;
  std::string headers;
  std::string error;
};
void ScanFailed(storage::Reader& reader, const Visit<Failed>& visit);

struct State {
  storage::ScopedName key;
  storage::StateRecord record;
};
void ScanState(storage::Reader& reader, const Visit<State>& visit);

}  // namespace rr::sql
