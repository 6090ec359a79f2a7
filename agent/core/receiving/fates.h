// Tells an application what became of its own message, if it has asked to hear.
#pragma once

#include <string_view>

#include "agent/core/receiving/inbox.h"

namespace rr {

class Fates {
 public:
  Fates(Subscriptions& subscriptions, Inbox& inbox)
      : subscriptions_(subscriptions), inbox_(inbox) {}

  // The event is in the same batch as the fate, so there is exactly one.
  void Report(const storage::OutboxRecord& message, storage::InboxRecord::Event fate,
              std::string_view reason) {
    Subscription* subscription = subscriptions_.Find(message.application(), kEventsQueue);
    if (subscription == nullptr || subscription->record().unsubscribed()) return;
    storage::InboxRecord event;
    event.set_event(fate);
    event.set_event_reason(std::string(reason));
    event.set_message_id(message.id());
    event.set_exchange(message.exchange());
    event.set_routing_key(message.routing_key());
    *event.mutable_properties() = message.properties();
    // A message is dropped to make room.
    if (fate != storage::InboxRecord::DROPPED) event.set_body(message.body());

    Entry entry = inbox_.Add(*subscription, event);
    entry.record.set_producer(message.application());
    entry.record.set_group(message.link().group());
    inbox_.MakeReady(entry);
  }

 private:
  Subscriptions& subscriptions_;
  Inbox& inbox_;
};

}  // namespace rr
