// The stored subscriptions, all of which are also in memory.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

#include "agent/core/turn.h"
#include "agent/protocol/errors.h"
#include "storage/inbox_keys.h"

namespace rr {

// The local queue on which each application can hear what became of its own messages.
inline constexpr std::string_view kEventsQueue = "rr.events";

class Subscription {
 public:
  Subscription(storage::SubscriptionId id, storage::SubscriptionRecord record);

  storage::SubscriptionId id() const { return id_; }
  const storage::SubscriptionRecord& record() const { return record_; }
  const storage::SubscriptionRecord::Settings& settings() const { return record_.settings(); }
  bool is_local() const { return record_.queue() == kEventsQueue; }
  uint64_t count(storage::InboxEntry::State state) const { return record_.counts(state); }

  // The change is stored with the turn.
  storage::SubscriptionRecord& Change() {
    changed_ = true;
    return record_;
  }
  void AddDrainedTime(Duration time) {
    record_.set_drained_ms(record_.drained_ms() + time.count());
  }

  storage::Key<storage::ConsumeRecord> ConsumeKey(std::string_view producer,
                                                  std::string_view id) const {
    return storage::ConsumeKey({record_.application(), record_.queue(), producer, id});
  }

 private:
  friend class Subscriptions;

  storage::SubscriptionId id_;
  storage::SubscriptionRecord record_;
  bool changed_ = false;
};

class Subscriptions {
 public:
  using Map = std::map<storage::SubscriptionId, Subscription>;

  explicit Subscriptions(Turn& turn);

  MaybeError Subscribe(const std::string& application, const api::Subscribe& request);
  MaybeError Unsubscribe(const std::string& application, const api::Unsubscribe& request);

  // Null if there is none. A pointer is good until the next Flush.
  Subscription* Find(std::string_view application, std::string_view queue);
  Subscription* Find(storage::SubscriptionId id);
  Map& all() { return all_; }

  // Puts the turn's changes into its batch, and forgets what is unsubscribed and empty.
  void Flush();

  uint64_t QuotaOf(const Subscription& subscription) const;
  // Its quota, or less if the store is nearly full.
  uint64_t LimitOf(const Subscription& subscription) const {
    return std::min(QuotaOf(subscription), subscription.record().bytes() + room_);
  }
  void set_room(uint64_t bytes) { room_ = bytes; }
  uint32_t MaxAttemptsOf(const Subscription& subscription) const;

 private:
  Turn& turn_;
  Map all_;
  uint64_t room_ = 0;
};

api::Error NotSubscribed(std::string_view application, std::string_view queue);

}  // namespace rr
