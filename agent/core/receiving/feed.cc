#include "agent/core/receiving/feed.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

namespace rr {
namespace {

using namespace std::chrono_literals;
using storage::InboxEntry;

constexpr Duration kLongestPatience = 5s;

bool HasWork(const Subscription& subscription) {
  return subscription.count(InboxEntry::READY) + subscription.count(InboxEntry::DELAYED) > 0;
}

// What is already on its way is let in past the quota, but only so far.
bool Overflows(const Subscription& subscription, uint64_t quota) {
  return subscription.record().bytes() >= quota + 2 * Prefetch::kMaxBytes;
}

// Nothing can leave the inbox, and what it lacks may be among the redeliveries still to come.
bool NeedsRedeliveries(const Subscription& subscription) {
  return subscription.record().marks_deferred() && subscription.count(InboxEntry::GAP) > 0 &&
         !HasWork(subscription);
}

}  // namespace

void Feed::Advance(Subscription& subscription, uint64_t quota) {
  const uint64_t bytes = subscription.record().bytes();
  // It resumes at half, or sooner if nothing can leave until more comes.
  full_ = bytes >= quota || (full_ && bytes > quota / 2 && HasWork(subscription));
  if (NeedsRedeliveries(subscription) && !Overflows(subscription, quota)) full_ = false;
  if (turn_.IsDue(retry_at_)) retry_at_.reset();

  Steer(subscription);
  // No redelivery can get in now, so there is nothing left to wait for.
  if (full_ && !HasWork(subscription) && channel_.phase == Phase::kIdle) {
    sequencer_.ActOnMarks(subscription);
  }
  Settle(channel_.phase == Phase::kConsuming ? SettleDeliveries::kAck
                                             : SettleDeliveries::kAckLater);
  if (!turn_.IsDue(channel_.inspect_at)) return;
  channel_.inspect_at.reset();
  channel_.inspecting = true;
  turn_.commands.emplace_back(InspectQueue{channel_.epoch, subscription.record().queue()});
}

void Feed::Steer(const Subscription& subscription) {
  Phase& phase = channel_.phase;
  // A message may be on its way even now. Were the link lost after a cancel, the channel would hold
  // that message with no consumer to show for it, and the next consumer would overtake it.
  if (phase == Phase::kRunningDry && channel_.quiet && channel_.unacked < channel_.prefetch)
    Close();
  if (phase == Phase::kIdle && !full_ && !retry_at_) {
    channel_ = {Phase::kWaitingForQueue, Epoch{++turn_.last_epoch}};
    InspectAfter(0ms);
  }
  if (phase == Phase::kWaitingForQueue && full_) Close();
  if (phase == Phase::kConsuming && (full_ || prefetch_.wanted() != channel_.prefetch)) {
    phase = Phase::kRunningDry;
    channel_.quiet = false;
    channel_.drained_at.reset();
  }
  if (phase == Phase::kRunningDry && channel_.unacked >= channel_.prefetch) {
    phase = Phase::kCancelling;
    turn_.commands.emplace_back(CancelConsumer{channel_.epoch});
  }

  const storage::SubscriptionRecord::Settings& settings = subscription.settings();
  const bool has_gaps = phase == Phase::kConsuming && subscription.count(InboxEntry::GAP) > 0;
  if (phase == Phase::kRunningDry || (has_gaps && subscription.record().marks_deferred())) {
    InspectAgain();
  } else if (has_gaps && settings.has_gap_timeout_ms()) {
    InspectAfter(std::clamp<Duration>(Duration(settings.gap_timeout_ms()) / 10, 20ms, 30s));
  } else {
    channel_.drained_at.reset();
  }
}

void Feed::InspectAfter(Duration delay) {
  if (!channel_.inspecting) channel_.inspect_at = Earlier(channel_.inspect_at, turn_.now + delay);
}

void Feed::InspectAgain() {
  if (channel_.inspecting || channel_.inspect_at) return;
  channel_.patience = std::min(2 * channel_.patience, kLongestPatience);
  InspectAfter(channel_.patience);
}

void Feed::OnInspected(Subscription& subscription, const QueueInspected& event) {
  channel_.inspecting = false;
  if (channel_.phase != Phase::kWaitingForQueue) {
    if (event.messages == 0) return OnDrained(subscription);
    channel_.drained_at.reset();
  } else if (event.consumers > 0) {
    problem_ = "another consumer is attached to the queue, perhaps a lost connection's";
    InspectAgain();
  } else {
    problem_.clear();
    logged_ = false;
    channel_ = {Phase::kConsuming, channel_.epoch, prefetch_.wanted()};
    turn_.commands.emplace_back(StartConsumer{channel_.epoch, channel_.prefetch});
  }
}

void Feed::OnDrained(Subscription& subscription) {
  const Deadline since = std::exchange(channel_.drained_at, turn_.now);
  if (!since) return;
  channel_.quiet = true;
  sequencer_.ActOnMarks(subscription);
  if (!subscription.settings().has_gap_timeout_ms()) return;
  subscription.AddDrainedTime(turn_.now - *since);
  if (sequencer_.ReleaseOverdue(subscription)) InspectAfter(0ms);
}

void Feed::OnDelivered(Subscription& subscription, uint64_t quota, Delivered& event) {
  // The prefetch was sized for smaller messages than these, so the rest has to go back.
  if (Overflows(subscription, quota)) {
    prefetch_.OnOverflow();
    return Close();
  }
  backoff_.Reset();
  prefetch_.Measure(turn_.now, event.message.body().size(), quota);
  // What was requeued comes first, and is never more than one prefetch.
  if (event.redelivered && ++channel_.redeliveries <= Prefetch::kMaxMessages) {
    Sequencer::DeferMarks(subscription);
  } else {
    sequencer_.ActOnMarks(subscription);
  }
  sequencer_.Admit(subscription, event.message, event.fault);

  if (event.message.body_lost()) {
    // A dead-letter exchange, if the queue has one, keeps what the inbox cannot.
    turn_.commands.emplace_back(
        SettleDeliveries{event.epoch, event.tag, SettleDeliveries::kRejectThisOne});
    return;
  }
  channel_.last_tag = event.tag;
  channel_.reported = false;
  ++channel_.unacked;
}

void Feed::Settle(SettleDeliveries::Action action) {
  const bool ack = action == SettleDeliveries::kAck;
  if (channel_.unacked == 0 || (!ack && channel_.reported)) return;
  turn_.commands.emplace_back(SettleDeliveries{channel_.epoch, channel_.last_tag, action});
  channel_.reported = true;
  if (ack) channel_.unacked = 0;
}

void Feed::OnEnded(const ConsumerEnded& event) {
  Close();
  if (event.error.empty()) return;
  // The first failure is no news: the queue's declaration may be on its way.
  if (std::exchange(problem_, event.error) == event.error && !std::exchange(logged_, true)) {
    LOG(WARNING) << "cannot consume: " << Printable(event.error);
  }
  retry_at_ = turn_.After(backoff_);
}

void Feed::OnLinkDown() {
  channel_ = {};
  retry_at_.reset();
  prefetch_.OnLinkDown();
}

void Feed::Close() {
  Settle(SettleDeliveries::kAck);
  if (channel_.phase != Phase::kIdle) turn_.commands.emplace_back(CloseConsumer{channel_.epoch});
  channel_ = {};
}

void Feed::Report(const Subscription& subscription, api::SubscriptionStatus& status) const {
  if (full_) {
    status.set_state(api::SubscriptionStatus::FULL);
    status.set_detail(
        HasWork(subscription)
            ? "the inbox is at its quota; the broker keeps the rest"
            : "held and failed messages alone fill the inbox; retry, skip or release");
  } else if (channel_.phase >= Phase::kConsuming) {
    status.set_state(api::SubscriptionStatus::CONSUMING);
  } else {
    status.set_state(api::SubscriptionStatus::WAITING);
    status.set_detail(Printable(problem_));
  }
}

}  // namespace rr
