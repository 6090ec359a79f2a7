// Receive requests, and those among them that wait for a delivery.
#pragma once

#include <list>
#include <map>
#include <string>

#include "agent/core/receiving/deliveries.h"
#include "agent/core/replies.h"

namespace rr {

class Receivers {
 public:
  Receivers(Turn& turn, Subscriptions& subscriptions, Deliveries& deliveries, Replies& replies)
      : turn_(turn), subscriptions_(subscriptions), deliveries_(deliveries), replies_(replies) {}

  // Leaves `response` with no kind if the request is to wait.
  MaybeError Receive(ClientId client, const std::string& application, const api::Receive& request,
                     api::Response& response);
  void OnDisconnect(ClientId client);

  // Answers those that have a delivery, longest waiting first, and those whose time is up.
  void Answer();
  void AnswerAllWithNothing();
  Deadline NextDeadline() const;

 private:
  struct Waiter {
    ClientId client{};
    uint32_t request_id = 0;
    uint32_t max = 0;
    Stamp until;
  };
  struct Waiting {
    std::list<Waiter> waiters;
    // None of them is due before this.
    Deadline soonest;
  };

  void AnswerWithNothing(Waiting& waiting, Stamp due_by);

  Turn& turn_;
  Subscriptions& subscriptions_;
  Deliveries& deliveries_;
  Replies& replies_;
  std::map<storage::SubscriptionId, Waiting> waiting_;
};

}  // namespace rr
