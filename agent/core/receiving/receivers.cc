#include "agent/core/receiving/receivers.h"

#include <algorithm>

#include "agent/core/durations.h"

namespace rr {

MaybeError Receivers::Receive(ClientId client, const std::string& application,
                              const api::Receive& request, api::Response& response) {
  RR_RETURN_IF_REFUSED(CheckLimit("max", request.max(), limits::kOperations, "deliveries"));
  RR_RETURN_IF_REFUSED(CheckDuration("wait", request.wait()));
  Subscription* subscription = subscriptions_.Find(application, request.queue());
  if (subscription == nullptr) return NotSubscribed(application, request.queue());

  const Waiter waiter{client, response.id(), std::max(request.max(), 1U),
                      turn_.now + ToDuration(request.wait())};
  deliveries_.Deliver(*subscription, client, waiter.max, *response.mutable_receive());
  if (!response.receive().deliveries().empty() || waiter.until == turn_.now) return std::nullopt;

  Waiting& waiting = waiting_[subscription->id()];
  const size_t own = std::count_if(waiting.waiters.begin(), waiting.waiters.end(),
                                   [&](const Waiter& other) { return other.client == client; });
  RR_RETURN_IF_REFUSED(
      CheckLimit("this connection", own + 1, limits::kWaitingReceives, "waiting receives"));
  waiting.waiters.push_back(waiter);
  waiting.soonest = Earlier(waiting.soonest, waiter.until);
  response.clear_kind();
  return std::nullopt;
}

void Receivers::OnDisconnect(ClientId client) {
  for (auto& [id, waiting] : waiting_) {
    waiting.waiters.remove_if([&](const Waiter& waiter) { return waiter.client == client; });
  }
}

void Receivers::Answer() {
  for (auto& [id, waiting] : waiting_) {
    Subscription* subscription = subscriptions_.Find(id);
    while (subscription != nullptr && !waiting.waiters.empty() &&
           deliveries_.HasReady(*subscription) && !replies_.full()) {
      const Waiter& waiter = waiting.waiters.front();
      api::Response& response = replies_.New(waiter.request_id);
      deliveries_.Deliver(*subscription, waiter.client, waiter.max, *response.mutable_receive());
      if (response.receive().deliveries().empty()) break;
      replies_.Add(waiter.client, response);
      waiting.waiters.pop_front();
    }
    if (subscription == nullptr) AnswerWithNothing(waiting, Stamp::max());
    if (turn_.IsDue(waiting.soonest)) AnswerWithNothing(waiting, turn_.now);
  }
  std::erase_if(waiting_, [](const auto& entry) { return entry.second.waiters.empty(); });
}

void Receivers::AnswerAllWithNothing() {
  for (auto& [id, waiting] : waiting_) AnswerWithNothing(waiting, Stamp::max());
}

void Receivers::AnswerWithNothing(Waiting& waiting, Stamp due_by) {
  waiting.soonest.reset();
  waiting.waiters.remove_if([&](const Waiter& waiter) {
    if (waiter.until > due_by) {
      waiting.soonest = Earlier(waiting.soonest, waiter.until);
      return false;
    }
    api::Response& response = replies_.New(waiter.request_id);
    response.mutable_receive();
    replies_.Add(waiter.client, response);
    return true;
  });
}

Deadline Receivers::NextDeadline() const {
  Deadline due;
  for (const auto& [id, waiting] : waiting_) {
    if (waiting.waiters.empty()) continue;
    const Subscription* subscription = subscriptions_.Find(id);
    if (subscription == nullptr || deliveries_.HasReady(*subscription)) return turn_.now;
    due = Earlier(due, waiting.soonest);
  }
  return due;
}

}  // namespace rr
