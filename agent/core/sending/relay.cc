#include "agent/core/sending/relay.h"

#include <glog/logging.h>

#include <utility>

#include "absl/hash/hash.h"
#include "agent/core/sending/outbox.h"
#include "storage/message_id.h"

namespace rr {
namespace {

using storage::LineId;
using storage::Obstacle;
using storage::Place;

// Commits wait while the relay works, so it works in short spells.
constexpr int kStepsPerFill = 512;
constexpr size_t kBytesPerFill = 4 * kMiB;

size_t RouteOf(const Queued& queued) {
  return absl::HashOf(queued.slot.lane, queued.message.exchange(), queued.message.routing_key());
}

// What is at fault when the broker closes the channel over a message.
Obstacle::Kind Culprit(const ChannelClosed& event) {
  constexpr uint16_t kAccessRefused = 403;
  constexpr uint16_t kNotFound = 404;
  if (event.code != kAccessRefused && event.code != kNotFound) return Obstacle::MESSAGE;
  // Topic permissions are granted by routing key.
  return event.reason.find("access to topic") == std::string::npos ? Obstacle::EXCHANGE
                                                                   : Obstacle::ROUTE;
}

}  // namespace

void Relay::Fill() {
  unfinished_ = false;
  if (!epoch_) return;
  obstacles_.OpenDue();
  bytes_read_ = 0;
  for (int steps = 0, idle = 0; idle < 2 && HasRoom(); ++steps) {
    if (steps == kStepsPerFill || bytes_read_ >= kBytesPerFill) {
      unfinished_ = true;
      break;
    }
    emptying_ = false;
    idle = (lines_next_ ? StepLines() : StepLanes()) ? 0 : idle + 1;
    if (!emptying_) lines_next_ = !lines_next_;
  }
  lanes_.Rest();
  lanes_.RaiseFloors(window_);
}

Deadline Relay::NextDeadline() const {
  if (!epoch_) return std::nullopt;
  return unfinished_ ? turn_.now : obstacles_.NextDeadline();
}

bool Relay::HasRoom() {
  return emptying_ || trials_.under_way() ? window_.empty()
                                          : window_.HasRoom(pace_.Limit(turn_.now));
}

bool Relay::StepLanes() {
  std::optional<Queued> next = lanes_.Peek();
  if (!next) return false;
  bytes_read_ += next->message.body().size();
  const storage::Slot slot = next->slot;
  const LineId line = PlaceOf(*next).line;

  if (GiveUpIfStale(*next)) {
    lanes_.Pass(slot);
    return true;
  }
  const Obstacles::Verdict verdict = obstacles_.Judge(slot, next->message);
  const std::optional<Window::Span> in_flight = window_.SpanOf(line);
  if (holds_.HasLine(line)) {
    Hold(*next);
  } else if (verdict.obstacle) {
    // Even if the obstacle has credit: that is for the messages that came first.
    Hold(*next);
    Wait(line, *verdict.obstacle);
  } else if (in_flight && !CanFollow(*in_flight, *next)) {
    // The confirms will wake the line. Its ticket is for the next start.
    Hold(*next);
    Wait(line, Obstacle());
  } else if (!Send(*std::move(next), /*from_lane=*/true, "")) {
    return true;
  }
  lanes_.Pass(slot);
  return true;
}

bool Relay::StepLines() {
  if (awake_.empty()) {
    const std::optional<LineId> waiting = obstacles_.NextLine();
    if (!waiting) return false;
    awake_.insert(*waiting);
  }
  const LineId line = awake_.extract(awake_.begin()).value();
  if (halted_.contains(line)) return true;

  const std::optional<Window::Span> in_flight = window_.SpanOf(line);
  const auto held = in_flight ? holds_.After(in_flight->last.place) : holds_.First(line);
  if (held && (held->record.failed() || held->record.delayed())) {
    if (!in_flight) holds_.WaitFor(line, nullptr);
    return true;
  }
  std::optional<Queued> next = held ? Load(held->slot()) : std::nullopt;
  if (!next || (in_flight && !CanFollow(*in_flight, *next))) return true;
  bytes_read_ += next->message.body().size();
  if (GiveUpIfStale(*next)) return true;

  const Obstacles::Verdict verdict = obstacles_.Judge(next->slot, next->message);
  if (verdict.obstacle && !verdict.has_credit) {
    Wait(line, *verdict.obstacle);
    return true;
  }
  if (next->message.has_link()) awake_.insert(line);
  const std::string credit = verdict.obstacle ? ObstacleName(*verdict.obstacle) : "";
  if (!Send(*std::move(next), /*from_lane=*/false, credit)) awake_.insert(line);
  return true;
}

// Were a message published past a hole or by another route, its mark would not cover the earlier
// ones, and a receiver that never gets those would wait for ever.
bool Relay::CanFollow(const Window::Span& in_flight, const Queued& next) const {
  const uint64_t position = PlaceOf(next).position;
  return position == in_flight.last.place.position + 1 && RouteOf(next) == in_flight.last.route &&
         position - in_flight.first.place.position < turn_.options.group_window;
}

bool Relay::Send(Queued next, bool from_lane, std::string credit) {
  const size_t frame_size = HeaderFrameSize(next.message);
  if (frame_size > frame_max_) {
    Refuse(next, MakeObstacle(Obstacle::MESSAGE, next.slot, next.message),
           fmt::format("its headers do not fit the broker's frame_max of {}", frame_max_));
    return true;
  }
  if (trials_.IsNeededFor(next.message)) {
    emptying_ = !window_.empty();
    if (emptying_) return false;
    trials_.Begin(next.message);
  }
  const Place place = PlaceOf(next);
  const std::optional<Window::Span> in_flight = window_.SpanOf(place.line);
  const uint64_t settled = (in_flight ? in_flight->first.place : place).position - 1;
  const uint64_t expires = next.message.expires();
  const std::optional<uint64_t> introduction = introductions_.DueFrom(next.message);
  std::string lineage =
      introduction ? FormatLineage(introductions_.LineageOf(next.message), frame_max_ - frame_size)
                   : "";
  obstacles_.Spend(credit);
  if (window_.empty()) last_progress_ = turn_.now;
  window_.Add(
      {.slot = next.slot,
       .place = place,
       .body_bytes = next.message.body().size(),
       .usage = &catalogue_.UsageOf(next.message.application()),
       .indexed = IsIndexed(next.message),
       .sent_at = turn_.now,
       .unqueued = window_.bytes() < Pace::kMinBytes && pace_.Limit(turn_.now) == Pace::kMinBytes,
       .route = RouteOf(next),
       .introduction = introduction,
       .from_lane = from_lane,
       .credit = std::move(credit)});
  turn_.commands.emplace_back(Publish{epoch_.value_or(Epoch{}), std::move(next.message), settled,
                                      std::move(lineage),
                                      expires == 0 ? 0 : expires - storage::ToStored(turn_.now)});
  return true;
}

Holds::Held Relay::Hold(const Queued& queued) {
  const Place place = PlaceOf(queued);
  if (!holds_.HasLine(place.line)) {
    for (const InFlight* sent : window_.MessagesOf(place.line)) holds_.Add(sent->slot, sent->place);
  }
  return holds_.Add(queued.slot, place);
}

void Relay::Wait(LineId line, const Obstacle& obstacle) {
  holds_.WaitFor(line, &obstacle);
  obstacles_.Enlist(obstacle, line);
}

void Relay::OnReturned(const Returned& event) {
  window_.MarkReturned(SerialOf(event.message_id), event.reason);
}

void Relay::OnConfirmed(const Confirmed& event) {
  while (const std::optional<InFlight> sent = window_.TakeConfirmed(event.tag, event.multiple)) {
    trials_.Pass();
    last_progress_ = turn_.now;
    pace_.OnConfirmed(sent->sent_at, turn_.now, sent->wire_bytes(), sent->unqueued);
    if (sent->returned) {
      Refuse(*sent, Obstacle::ROUTE, *sent->returned);
    } else if (event.accepted) {
      Accept(*sent);
    } else {
      Refuse(*sent, Obstacle::ROUTE, "the broker rejected it: a queue is full or unavailable");
    }
  }
  lanes_.RaiseFloors(window_);
}

void Relay::OnChannelClosed(const ChannelClosed& event) {
  if (window_.size() != 1) {
    trials_.Suspect(window_.size());
  } else if (const auto sent = window_.TakeConfirmed(UINT64_MAX, /*multiple=*/true)) {
    const Obstacle::Kind culprit = Culprit(event);
    if (const std::optional<Queued> queued = Load(sent->slot)) {
      trials_.Convict(queued->message, /*for_its_size=*/culprit == Obstacle::MESSAGE);
    }
    Refuse(*sent, culprit, event.reason);
  }
  LoseChannel();
}

void Relay::Accept(const InFlight& sent) {
  storage::OutboxCounts& counts = *turn_.ledger.mutable_outbox();
  counts.set_confirmed(counts.confirmed() + 1);
  rate_.Count(turn_.now);
  obstacles_.Reward(sent.credit);
  if (sent.introduction) introductions_.OnConfirmed(*sent.introduction);
  if (const std::optional<Queued> queued = sent.indexed ? Load(sent.slot) : std::nullopt) {
    catalogue_.Unindex(sent.slot, queued->message);
  }
  catalogue_.Uncount(*sent.usage, sent.body_bytes);
  turn_.batch.Delete(storage::OutboxKey(sent.slot));

  const LineId line = sent.place.line;
  if (holds_.Remove(sent.place)) awake_.insert(line);
  if (!halted_.empty() && !window_.SpanOf(line)) halted_.erase(line);
}

void Relay::Refuse(const InFlight& sent, Obstacle::Kind kind, const std::string& reason) {
  const std::optional<Queued> queued = Load(sent.slot);
  if (!queued) return;
  const Obstacle obstacle = MakeObstacle(kind, sent.slot, queued->message);
  if (ObstacleName(obstacle) != sent.credit) obstacles_.Reward(sent.credit);
  Refuse(*queued, obstacle, reason);
}

void Relay::Refuse(const Queued& queued, const Obstacle& obstacle, const std::string& reason) {
  Holds::Held held = Hold(queued);
  held.record.set_error(reason);
  const uint32_t own_limit = queued.message.max_attempts();
  if (own_limit > 0 || obstacle.kind() == Obstacle::MESSAGE) {
    held.record.set_attempts(held.record.attempts() + 1);
    held.record.set_failed(held.record.attempts() >=
                           (own_limit > 0 ? own_limit : turn_.options.max_attempts));
  }
  holds_.Update(held);

  const LineId line = held.place.line;
  obstacles_.Close(obstacle, reason);
  Wait(line, obstacle);
  if (window_.SpanOf(line)) {
    halted_.insert(line);
  } else {
    halted_.erase(line);
  }
  if (held.record.failed()) {
    LOG_EVERY_T(WARNING, 1) << "message " << queued.message.id()
                            << " failed: " << Printable(reason);
    fates_.Report(queued.message, storage::InboxRecord::FAILED, reason);
    awake_.insert(line);
  } else {
    awake_.erase(line);
  }
}

// Unconfirmed means unknown: everything in flight is sent again, and no attempt is used.
void Relay::LoseChannel() {
  lanes_.RaiseFloors(window_);
  lanes_.Rewind();
  for (const InFlight& sent : window_.TakeAll()) {
    obstacles_.Refund(sent.credit);
    if (holds_.HasLine(sent.place.line)) awake_.insert(sent.place.line);
  }
  halted_.clear();
  trials_.Abandon();
  epoch_.reset();
}

std::optional<Queued> Relay::Load(storage::Slot slot) {
  std::optional<storage::OutboxRecord> message = turn_.batch.Get(storage::OutboxKey(slot));
  if (!message) return std::nullopt;
  return Queued{slot, *std::move(message)};
}

}  // namespace rr
