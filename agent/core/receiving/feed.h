// One subscription's consumer at the broker: when to start it, stop it and ack.
//
// It starts only when the queue has no other consumer. With two, the queue is not first-in
// first-out: an old, half-open connection still holds messages that a new one would skip.
//
// It stops by withholding acks until nothing more can come, and only then cancels. A quorum queue
// requeues whatever a cancel catches on its way, and counts that against the delivery limit. If the
// queue runs empty first, it closes the channel.
#pragma once

#include <optional>
#include <string>

#include "agent/core/receiving/prefetch.h"
#include "agent/core/receiving/sequencer.h"
#include "agent/core/receiving/subscriptions.h"

namespace rr {

class Feed {
 public:
  Feed(Turn& turn, Sequencer& sequencer) : turn_(turn), sequencer_(sequencer) {}

  // Of its channel; 0 if it has none.
  Epoch epoch() const { return channel_.epoch; }

  void OnInspected(Subscription& subscription, const QueueInspected& event);
  void OnDelivered(Subscription& subscription, uint64_t quota, Delivered& event);
  void OnEnded(const ConsumerEnded& event);
  void OnLinkDown();
  void RetryNow() { retry_at_.reset(); }

  // Ends the turn's work. Call only while the link is up.
  void Advance(Subscription& subscription, uint64_t quota);
  Deadline NextDeadline() const { return Earlier(retry_at_, channel_.inspect_at); }
  // Acks what has been stored, and gives the channel up.
  void Close();

  void Report(const Subscription& subscription, api::SubscriptionStatus& status) const;

 private:
  enum class Phase : uint8_t { kIdle, kWaitingForQueue, kConsuming, kRunningDry, kCancelling };

  struct Channel {
    Phase phase = Phase::kIdle;
    Epoch epoch{};
    uint16_t prefetch = 0;
    uint64_t last_tag = 0;
    // Deliveries that have been stored and not acked, and whether the link knows of them all.
    size_t unacked = 0;
    bool reported = true;
    size_t redeliveries = 0;

    Deadline inspect_at;
    bool inspecting = false;
    // How long to wait before asking the same question again. It doubles.
    Duration patience{5};
    // When the queue was last found empty, if it has been ever since.
    Deadline drained_at;
    // It was found empty twice running, so no earlier delivery is still on its way.
    bool quiet = false;
  };

  void Settle(SettleDeliveries::Action action);
  void Steer(const Subscription& subscription);
  void InspectAfter(Duration delay);
  void InspectAgain();
  void OnDrained(Subscription& subscription);

  Turn& turn_;
  Sequencer& sequencer_;
  Channel channel_;
  Prefetch prefetch_;
  std::string problem_;
  bool logged_ = false;
  bool full_ = false;
  Backoff backoff_ = turn_.NewBackoff();
  Deadline retry_at_;
};

}  // namespace rr
