#include "agent/core/sending/obstacles.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/text.h"

namespace rr {

using storage::LineId;
using storage::Obstacle;

Obstacle MakeObstacle(Obstacle::Kind kind, storage::Slot slot,
                      const storage::OutboxRecord& message) {
  Obstacle obstacle;
  obstacle.set_kind(kind);
  if (kind == Obstacle::MESSAGE) {
    obstacle.set_serial(slot.serial);
  } else {
    obstacle.set_exchange(message.exchange());
    if (kind == Obstacle::ROUTE) obstacle.set_routing_key(message.routing_key());
  }
  return obstacle;
}

Obstacles::Verdict Obstacles::Judge(storage::Slot slot,
                                    const storage::OutboxRecord& message) const {
  Verdict verdict;
  if (known_.empty()) return verdict;
  for (const Obstacle::Kind kind : {Obstacle::EXCHANGE, Obstacle::ROUTE, Obstacle::MESSAGE}) {
    const auto known = known_.find(ObstacleName(MakeObstacle(kind, slot, message)));
    if (known == known_.end()) continue;
    verdict = {known->second.obstacle, known->second.credit > 0};
    if (!verdict.has_credit) break;
  }
  return verdict;
}

void Obstacles::Close(const Obstacle& obstacle, const std::string& reason) {
  const std::string name = ObstacleName(obstacle);
  if (known_.size() >= kMaxKnown && !known_.contains(name)) {
    next_page_ = Earlier(next_page_, turn_.now + turn_.options.max_retry_delay);
    return;
  }
  Known& known = known_.try_emplace(name, Known{obstacle, turn_.NewBackoff()}).first->second;
  if (known.reason != reason && obstacle.kind() != Obstacle::MESSAGE) {
    LOG_EVERY_T(WARNING, 1) << "holding messages for exchange \"" << Printable(obstacle.exchange())
                            << "\", routing key \"" << Printable(obstacle.routing_key())
                            << "\": " << Printable(reason);
  }
  known.reason = reason;
  // The rest of a refused burst is no news.
  if (known.closed_until) return;
  known.closed_until = turn_.After(known.backoff);
  known.credit = 0;
  with_credit_.erase(name);
  next_opening_ = Earlier(next_opening_, known.closed_until);
}

void Obstacles::Enlist(const Obstacle& obstacle, LineId line) {
  if (const auto known = known_.find(ObstacleName(obstacle)); known != known_.end()) {
    known->second.next_line = std::min(known->second.next_line, line);
  }
}

void Obstacles::Free(LineId line) {
  // No message is ever judged to meet this obstacle, so its credit is never spent.
  const std::string name = ObstacleName(Obstacle());
  if (known_.try_emplace(name, Known{.backoff = turn_.NewBackoff(), .next_line = line}).second) {
    AddCredit(name, +1);
  }
  Enlist(Obstacle(), line);
}

void Obstacles::Reward(const std::string& credit) {
  if (const auto known = known_.find(credit); known != known_.end()) known->second.backoff.Reset();
  AddCredit(credit, +2);
}

void Obstacles::AddCredit(const std::string& name, int64_t change) {
  const auto known = known_.find(name);
  if (known == known_.end() || known->second.closed_until) return;
  known->second.credit += change;
  if (known->second.credit > 0) {
    with_credit_.insert(name);
  } else {
    with_credit_.erase(name);
  }
}

void Obstacles::OpenDue(bool early) {
  if (turn_.IsDue(next_page_)) LoadPage();
  if (!next_opening_ || (*next_opening_ > turn_.now && !early)) return;
  next_opening_.reset();
  for (auto& [name, known] : known_) {
    if (known.closed_until && (*known.closed_until <= turn_.now || early)) {
      known.closed_until.reset();
      AddCredit(name, +1);
    }
    next_opening_ = Earlier(next_opening_, known.closed_until);
  }
}

void Obstacles::LoadPage() {
  const bool from_start = !page_end_;
  known_.clear();
  with_credit_.clear();
  next_opening_.reset();
  while (known_.size() < kMaxKnown) {
    auto tickets = turn_.batch.Scan(page_end_ ? storage::TicketRangeAfter(*page_end_)
                                              : storage::TicketRange());
    if (!tickets.Next()) {
      page_end_.reset();
      break;
    }
    page_end_ = tickets.record();
    const std::string name = ObstacleName(*page_end_);
    known_.try_emplace(name, Known{*page_end_, turn_.NewBackoff()});
    AddCredit(name, +1);
  }
  next_page_.reset();
  if (page_end_ || !from_start) {
    next_page_ = turn_.now + (known_.empty() ? Duration::zero() : turn_.options.max_retry_delay);
  }
}

std::optional<LineId> Obstacles::NextLine() {
  while (!with_credit_.empty()) {
    const auto known = known_.find(*with_credit_.begin());
    LineId& next_line = known->second.next_line;
    auto tickets = turn_.batch.Scan(storage::TicketRange(known->second.obstacle, next_line));
    if (tickets.Next()) {
      const LineId line = storage::ParseLine(tickets.key());
      next_line = LineId{static_cast<uint64_t>(line) + 1};
      return line;
    }
    with_credit_.erase(with_credit_.begin());
    known_.erase(known);
    // All of this page has cleared, so the next one need not wait.
    if (known_.empty() && next_page_) next_page_ = turn_.now;
  }
  return std::nullopt;
}

void Obstacles::Report(api::OutboxStatus& status) const {
  constexpr int kMaxReported = 20;
  for (const auto& [name, known] : known_) {
    if (status.refusals_size() == kMaxReported) return;
    if (known.reason.empty() || known.obstacle.kind() == Obstacle::MESSAGE) continue;
    api::OutboxStatus::Refusal& refusal = *status.add_refusals();
    refusal.set_exchange(known.obstacle.exchange());
    if (known.obstacle.kind() == Obstacle::ROUTE) {
      refusal.set_routing_key(known.obstacle.routing_key());
    }
    refusal.set_reason(Printable(known.reason));
  }
}

}  // namespace rr
