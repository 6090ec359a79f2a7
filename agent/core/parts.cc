// Sends each request, event and timer to the part that deals with it.
#include "agent/core/parts.h"

#include "agent/core/access.h"
#include "agent/core/repairs.h"
#include "agent/core/state.h"
#include "base/overloaded.h"

namespace rr {
namespace {

using api::Request;

MaybeError AnswerOperator(Parts& parts, const Caller& caller, const Request& request,
                          api::Response& response) {
  if (!caller.credentials.is_operator) {
    return MakeError(api::Error::PERMISSION_DENIED,
                     "only root and the agent's own user may do this");
  }
  const auto repair = [&](Repair kind, const api::Selection& selection,
                          api::SelectionReply* reply) {
    return MakeRepair(kind, selection, parts.relay, parts.receiving, *reply);
  };
  switch (request.kind_case()) {
    case Request::kRetry:
      return repair(Repair::kRetry, request.retry(), response.mutable_retry());
    case Request::kSkip:
      return repair(Repair::kSkip, request.skip(), response.mutable_skip());
    case Request::kRelease:
      return repair(Repair::kRelease, request.release(), response.mutable_release());
    case Request::kBackup:
      return parts.backups.Start(caller.id, request.id(), request.backup());
    default:
      if (const absl::Status status = storage::ClearDamage(parts.store.dir()); !status.ok()) {
        return MakeError(api::Error::UNAVAILABLE, "{}", Reason(status));
      }
      parts.damage.clear();
      response.mutable_clear_damage();
      return std::nullopt;
  }
}

MaybeError AnswerApplication(Parts& parts, const Caller& caller, Request& request,
                             api::Response& response) {
  const std::string& application = caller.application;
  if (application.empty()) {
    return InvalidArgument(R"(name the application first: {{"hello":{{"application":"NAME"}}}})");
  }
  if (caller.rights != nullptr) RR_RETURN_IF_REFUSED(CheckAccess(*caller.rights, request));
  Receiving& receiving = parts.receiving;
  switch (request.kind_case()) {
    case Request::kCommit:
      return Commit(parts, caller, *request.mutable_commit(), *response.mutable_commit());
    case Request::kGet:
      return State(parts.turn.batch, application).Get(request.get(), *response.mutable_get());
    case Request::kScan:
      return State(parts.turn.batch, application).Scan(request.scan(), *response.mutable_scan());
    case Request::kDeclare:
      response.mutable_declare();
      return parts.topology.Declare(request.declare());
    case Request::kSubscribe:
      response.mutable_subscribe();
      return receiving.subscriptions.Subscribe(application, request.subscribe());
    case Request::kUnsubscribe:
      response.mutable_unsubscribe();
      return receiving.subscriptions.Unsubscribe(application, request.unsubscribe());
    case Request::kReceive:
      return receiving.receivers.Receive(caller.id, application, request.receive(), response);
    case Request::kNack:
      response.mutable_nack();
      return receiving.deliveries.Nack(application, request.nack());
    default:
      response.mutable_extend();
      return receiving.deliveries.Extend(application, request.extend());
  }
}

bool MayPublish(const Parts& parts) { return !parts.stopping && !parts.topology.pending(); }

}  // namespace

void Parts::SetTime(const ClockReading& clocks) {
  turn.now = clock.At(clocks);
  turn.wall_time = std::chrono::floor<std::chrono::seconds>(clocks.since_1970).count();
}

MaybeError Parts::Answer(const Caller& caller, Request& request, api::Response& response) {
  switch (request.kind_case()) {
    case Request::KIND_NOT_SET:
      return InvalidArgument("the request is empty; expected hello, commit, status or the like");
    case Request::kRetry:
    case Request::kSkip:
    case Request::kRelease:
    case Request::kBackup:
    case Request::kClearDamage:
      return AnswerOperator(*this, caller, request, response);
    default:
      return AnswerApplication(*this, caller, request, response);
  }
}

void Parts::Handle(LinkEvent& event) {
  std::visit(Overloaded{
                 [&](LinkUp& up) {
                   relay.OnLinkUp(up);
                   topology.OnLinkUp();
                 },
                 [&](LinkDown& /*down*/) {
                   relay.OnLinkDown();
                   topology.OnLinkDown();
                 },
                 [](LinkBlocked& /*alarm*/) {},
                 [&](ChannelOpened& opened) { relay.OnChannelOpened(opened); },
                 [&](ChannelClosed& closed) { relay.OnChannelClosed(closed); },
                 [&](Confirmed& confirmed) { relay.OnConfirmed(confirmed); },
                 [&](Returned& returned) { relay.OnReturned(returned); },
                 [&](TopologyDeclared& declared) {
                   const bool was_pending = topology.pending();
                   topology.OnDeclared(declared);
                   if (was_pending && !topology.pending()) relay.ProbeNow();
                   receiving.intake.RetryNow();
                 },
                 [&](ConsumerEnded& ended) {
                   if (!ended.error.empty()) topology.Doubt();
                   receiving.intake.On(ended);
                 },
                 [&](auto& inbound) { receiving.intake.On(inbound); },
             },
             event);
}

void Parts::Report(api::StatusReply& status) {
  relay.Report(*status.mutable_outbox());
  topology.Report(*status.mutable_topology());
  receiving.Report(*status.mutable_inbox());
  space.Report(*status.mutable_store());
  for (const std::string& line : damage) status.add_damage(line);
  if (const Deadline oldest = retention.Oldest(storage::ExpiryPage::CONSUME_RECORDS)) {
    status.mutable_inbox()->set_consume_records_reach_seconds((turn.now - *oldest) /
                                                              std::chrono::seconds(1));
  }
}

void Parts::AdvanceBeforeSync() {
  if (stopping) Dismiss();
  receiving.subscriptions.set_room(space.Room(Space::Claim::kReserve));
  receiving.Advance();
}

// The relay reads the store, so it runs after the sync, and can publish nothing unsynced.
void Parts::AdvanceAfterSync() {
  space.Advance();
  backups.Advance();
  if (relay.has_obstacles()) topology.Doubt();
  topology.Advance();
  relay.FireTimers();
  if (MayPublish(*this)) relay.Fill();
  retention.Sweep();
}

void Parts::Flush() {
  receiving.subscriptions.Flush();
  catalogue.Flush();
  retention.Flush();
}

Deadline Parts::NextDeadline() {
  Deadline due = MayPublish(*this) ? relay.NextDeadline() : std::nullopt;
  for (const Deadline other :
       {catalogue.NextDeadline(), topology.NextDeadline(), receiving.NextDeadline(),
        retention.NextDeadline(), space.NextDeadline(), backups.NextDeadline()}) {
    due = Earlier(due, other);
  }
  return due;
}

void Parts::Dismiss() {
  receiving.receivers.AnswerAllWithNothing();
  backups.Abandon();
}

}  // namespace rr
