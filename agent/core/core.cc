#include "agent/core/core.h"

#include <algorithm>
#include <utility>

#include "agent/core/parts.h"
#include "base/overloaded.h"

namespace rr {
namespace {

constexpr size_t kTurnBatchBytes = 2 * kMiB;

// The one place where a batch is written and effects leave the core.
absl::Status Settle(Parts& parts, Effects& effects) {
  Turn& turn = parts.turn;
  parts.receiving.subscriptions.Flush();
  parts.retention.Flush();
  absl::Status status = turn.batch.status();
  const bool write = status.ok() && (turn.must_sync || !turn.batch.empty());
  if (write) {
    parts.clock.Mark(parts.clocks, *turn.ledger.mutable_clock());
    turn.batch.Put(storage::LedgerKey(), turn.ledger);
    status =
        turn.batch.Write(std::exchange(turn.must_sync, false) ? storage::Durability::kSynced
                                                              : storage::Durability::kBuffered);
  }
  if (!status.ok()) {
    parts.receiving.receivers.AnswerAllWithNothing();
    parts.replies.Fail(status, /*maybe_written=*/write);
    turn.commands.clear();
  }
  parts.replies.Release(effects);
  if (!turn.commands.empty()) effects.Command(std::exchange(turn.commands, {}));
  return status;
}

bool MayPublish(const Parts& parts) { return !parts.stopping && !parts.topology.pending(); }

}  // namespace

Core::Core(storage::Store& store, const CoreOptions& options, Machine machine)
    : parts_(std::make_unique<Parts>(store, options, std::move(machine))) {}

Core::~Core() = default;

void Core::BeginTurn(const ClockReading& clocks) {
  parts_->clocks = clocks;
  parts_->turn.now = parts_->clock.At(clocks);
  parts_->turn.wall_time = std::chrono::floor<std::chrono::seconds>(clocks.since_1970).count();
}

void Core::Connect(ClientId client, Credentials credentials) {
  parts_->callers[client] = {client, credentials};
}

size_t Core::Handle(ClientId client, api::Request& request) {
  api::Response& response = parts_->replies.New(request.id());
  if (MaybeError error = Answer(*parts_, parts_->callers.at(client), request, response)) {
    parts_->replies.Replace(response, *std::move(error));
  }
  return response.kind_case() == api::Response::KIND_NOT_SET
             ? 0
             : parts_->replies.Add(client, response);
}

size_t Core::Refuse(ClientId client, uint32_t request_id, api::Error error) {
  api::Response& response = parts_->replies.New(request_id);
  *response.mutable_error() = std::move(error);
  return parts_->replies.Add(client, response);
}

void Core::Disconnect(ClientId client) {
  parts_->receiving.OnDisconnect(client);
  parts_->callers.erase(client);
}

void Core::Handle(LinkEvent& event) {
  Relay& relay = parts_->relay;
  Topology& topology = parts_->topology;
  Intake& intake = parts_->receiving.intake;
  api::LinkStatus& link = parts_->link;
  std::visit(Overloaded{
                 [&](LinkUp& up) {
                   link.set_state(api::LinkStatus::UP);
                   link.set_broker(Printable(up.broker));
                   relay.OnLinkUp(up);
                   topology.OnLinkUp();
                 },
                 [&](LinkDown& down) {
                   link.set_state(api::LinkStatus::DOWN);
                   link.set_broker(Printable(down.broker));
                   link.set_last_error(Printable(down.error));
                   relay.OnLinkDown();
                   topology.OnLinkDown();
                 },
                 [&](LinkBlocked& alarm) {
                   link.set_state(alarm.blocked ? api::LinkStatus::BLOCKED : api::LinkStatus::UP);
                   if (alarm.blocked) link.set_last_error(Printable(alarm.reason));
                 },
                 [&](ChannelOpened& opened) { relay.OnChannelOpened(opened); },
                 [&](ChannelClosed& closed) { relay.OnChannelClosed(closed); },
                 [&](Confirmed& confirmed) { relay.OnConfirmed(confirmed); },
                 [&](Returned& returned) { relay.OnReturned(returned); },
                 [&](TopologyDeclared& declared) {
                   const bool was_pending = topology.pending();
                   topology.OnDeclared(declared);
                   if (was_pending && !topology.pending()) relay.ProbeNow();
                   intake.RetryNow();
                 },
                 [&](ConsumerEnded& ended) {
                   if (!ended.error.empty()) topology.Doubt();
                   intake.On(ended);
                 },
                 [&](auto& inbound) { intake.On(inbound); },
             },
             event);
}

bool Core::TurnIsFull() const {
  return parts_->replies.full() || parts_->turn.batch.bytes() >= kTurnBatchBytes;
}

absl::Status Core::FinishTurn(Effects& effects) {
  Parts& parts = *parts_;
  if (parts.stopping) parts.receiving.receivers.AnswerAllWithNothing();
  parts.receiving.Advance();
  RR_RETURN_IF_ERROR(Settle(parts, effects));

  // The relay reads the store, so it runs after the sync, and can publish nothing unsynced.
  if (parts.relay.has_obstacles()) parts.topology.Doubt();
  parts.topology.Advance();
  if (MayPublish(parts)) parts.relay.Fill();
  parts.retention.Sweep();
  return Settle(parts, effects);
}

std::optional<Duration> Core::TimeToNextTurn() const {
  Parts& parts = *parts_;
  Deadline due = Earlier(parts.topology.NextDeadline(), parts.receiving.NextDeadline());
  due = Earlier(due, parts.retention.NextDeadline());
  if (MayPublish(parts)) due = Earlier(due, parts.relay.NextDeadline());
  if (!due) return std::nullopt;
  return std::max(*due - parts.turn.now, Duration::zero());
}

void Core::BeginStop() { parts_->stopping = true; }

bool Core::AwaitsConfirms() const { return parts_->relay.in_flight() > 0; }

}  // namespace rr
