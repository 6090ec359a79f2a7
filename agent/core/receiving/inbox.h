// The stored inbox: each message's state, and who waits for whom.
//
// A message waits for at most one other, named by id, and that id's consume record lists its
// waiters. So an ack wakes its successors with no search, however many are held.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "agent/core/receiving/subscriptions.h"
#include "agent/core/retention.h"

namespace rr {

// An inbox message, as read. Inbox's calls keep it and the store in step.
struct Entry {
  Subscription* subscription = nullptr;
  uint64_t serial = 0;
  storage::InboxEntry record;
  bool stored = true;

  storage::InboxSlot slot() const { return {subscription->id(), serial}; }
  storage::InboxEntry::State state() const { return record.state(); }
};

class Inbox {
 public:
  using State = storage::InboxEntry::State;

  Inbox(Turn& turn, Retention& retention) : turn_(turn), retention_(retention) {}

  // Stores the message. Its entry is stored by the Follow or MakeReady that must come next.
  Entry Add(Subscription& subscription, storage::InboxRecord& message);
  std::optional<Entry> Find(Subscription& subscription, uint64_t serial);
  // Visits a state's entries by rank, while `visit` returns true. It may move them.
  void InOrder(Subscription& subscription, State state, absl::FunctionRef<bool(Entry&)> visit);

  // Makes the entry wait for the message with this id, unless that is finished or the id is empty.
  void Follow(Entry& entry, const std::string& id);
  // Ends its wait. Follow or MakeReady must come next.
  void StopWaiting(const Entry& entry);
  void MakeReady(Entry& entry);
  void Delay(Entry& entry, Stamp until);
  void Fail(Entry& entry);
  void Move(Entry& entry, State state, uint64_t rank = 0);

  // Removes the message, writes its consume record, and wakes its successors.
  void Finish(const Entry& entry, bool skipped);

  // Makes ready a bounded number of the messages whose delay is over.
  void WakeDelayed(Subscription& subscription);
  Deadline NextWake(const Subscription& subscription) const;

 private:
  void Count(const Entry& entry, int change);
  uint64_t& Floor(const Subscription& subscription, State state);

  Turn& turn_;
  Retention& retention_;
  // No entry has a lower rank. Saves seeks from stepping over deletions.
  std::map<storage::SubscriptionId, std::array<uint64_t, storage::InboxEntry::State_ARRAYSIZE>>
      floors_;
};

}  // namespace rr
