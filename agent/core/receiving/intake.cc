#include "agent/core/receiving/intake.h"

#include <utility>

namespace rr {

template <class Action>
void Intake::With(Epoch epoch, Action action) {
  for (auto& [id, feed] : feeds_) {
    if (feed.epoch() != epoch) continue;
    if (Subscription* subscription = subscriptions_.Find(id)) action(feed, *subscription);
    return;
  }
}

void Intake::On(const InboundLinkUp& /*event*/) { link_up_ = true; }

void Intake::On(const InboundLinkDown& event) {
  link_up_ = false;
  link_error_ = event.error;
  for (auto& [id, feed] : feeds_) feed.OnLinkDown();
}

void Intake::On(const QueueInspected& event) {
  With(event.epoch,
       [&](Feed& feed, Subscription& subscription) { feed.OnInspected(subscription, event); });
}

void Intake::On(Delivered& event) {
  With(event.epoch, [&](Feed& feed, Subscription& subscription) {
    feed.OnDelivered(subscription, subscriptions_.LimitOf(subscription), event);
  });
}

void Intake::On(const ConsumerEnded& event) {
  With(event.epoch, [&](Feed& feed, Subscription& /*subscription*/) { feed.OnEnded(event); });
}

void Intake::RetryNow() {
  for (auto& [id, feed] : feeds_) feed.RetryNow();
}

void Intake::Advance() {
  for (auto feed = feeds_.begin(); feed != feeds_.end();) {
    const Subscription* subscription = subscriptions_.Find(feed->first);
    const bool gone = subscription == nullptr || subscription->record().unsubscribed();
    if (gone) feed->second.Close();
    feed = gone ? feeds_.erase(feed) : std::next(feed);
  }
  for (auto& [id, subscription] : subscriptions_.all()) {
    if (subscription.is_local() || subscription.record().unsubscribed()) continue;
    Feed& feed = feeds_.try_emplace(id, turn_, sequencer_).first->second;
    if (link_up_) feed.Advance(subscription, subscriptions_.LimitOf(subscription));
  }
  if (link_wanted_ == feeds_.empty()) {
    link_wanted_ = !link_wanted_;
    turn_.commands.emplace_back(WantLink{Role::kInbound, link_wanted_});
  }
}

Deadline Intake::NextDeadline() const {
  Deadline due;
  for (const auto& [id, feed] : feeds_) due = Earlier(due, feed.NextDeadline());
  return due;
}

void Intake::Report(const Subscription& subscription, api::SubscriptionStatus& status) const {
  const auto feed = feeds_.find(subscription.id());
  if (subscription.record().unsubscribed()) {
    status.set_state(api::SubscriptionStatus::UNSUBSCRIBED);
  } else if (subscription.is_local()) {
    status.set_state(api::SubscriptionStatus::LOCAL);
  } else if (link_up_ && feed != feeds_.end()) {
    feed->second.Report(subscription, status);
  } else {
    status.set_state(api::SubscriptionStatus::WAITING);
    status.set_detail(
        link_up_ ? "" : Printable("no link" + (link_error_.empty() ? "" : ": " + link_error_)));
  }
}

}  // namespace rr
