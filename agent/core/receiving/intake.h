// The way in from the broker: keeps a Feed for each subscription, and the link that they share.
#pragma once

#include <map>
#include <string>

#include "agent/core/receiving/feed.h"

namespace rr {

class Intake {
 public:
  Intake(Turn& turn, Subscriptions& subscriptions, Sequencer& sequencer)
      : turn_(turn), subscriptions_(subscriptions), sequencer_(sequencer) {}

  void On(const InboundLinkUp& event);
  void On(const InboundLinkDown& event);
  void On(const QueueInspected& event);
  void On(Delivered& event);
  void On(const ConsumerEnded& event);
  // A missing queue may have been made.
  void RetryNow();

  void Advance();
  Deadline NextDeadline() const;
  void Report(const Subscription& subscription, api::SubscriptionStatus& status) const;

 private:
  // Calls `action` with the feed and the subscription that the epoch belongs to, if it is current.
  template <class Action>
  void With(Epoch epoch, Action action);

  Turn& turn_;
  Subscriptions& subscriptions_;
  Sequencer& sequencer_;
  std::map<storage::SubscriptionId, Feed> feeds_;
  bool link_wanted_ = false;
  bool link_up_ = false;
  std::string link_error_;
};

}  // namespace rr
