// The receiving half, wired together.
#pragma once

#include "agent/core/receiving/fates.h"
#include "agent/core/receiving/intake.h"
#include "agent/core/receiving/receivers.h"

namespace rr {

struct Receiving {
  Receiving(Turn& turn, Retention& retention, Replies& replies)
      : turn(turn),
        subscriptions(turn),
        inbox(turn, retention),
        sequencer(turn, retention, inbox),
        intake(turn, subscriptions, sequencer),
        deliveries(turn, subscriptions, inbox),
        receivers(turn, subscriptions, deliveries, replies),
        fates(subscriptions, inbox) {}

  void OnDisconnect(ClientId client);
  // Does what the turn's input and its timers call for.
  void Advance();
  Deadline NextDeadline();
  void Report(api::InboxStatus& status);

  Turn& turn;
  Subscriptions subscriptions;
  Inbox inbox;
  Sequencer sequencer;
  Intake intake;
  Deliveries deliveries;
  Receivers receivers;
  Fates fates;

 private:
  void ReportGaps(Subscription& subscription, api::SubscriptionStatus& status);
};

}  // namespace rr
