#include "agent/core/core.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "agent/core/commit.h"
#include "agent/core/names.h"
#include "agent/core/relay.h"
#include "agent/core/replies.h"
#include "agent/core/state.h"
#include "agent/core/topology.h"
#include "base/overloaded.h"

namespace rr {
namespace {

// These bound a turn's memory, and how long its first request waits for its last.
constexpr size_t kTurnRequests = 4096;
constexpr size_t kTurnBytes = 2 * kMiB;

}  // namespace

struct Core::Parts {
  Parts(storage::Store& store, const CoreOptions& options, Machine machine)
      : turn(store, options, std::move(machine.random)),
        clock(turn.ledger.clock(), std::move(machine.boot_id), machine.clocks),
        outbox(turn),
        relay(turn),
        topology(turn) {
    link.set_state(options.has_broker ? api::LinkStatus::DOWN : api::LinkStatus::NO_BROKER);
  }

  MaybeError Answer(ClientId client, api::Request& request, api::Response& response);
  MaybeError Hello(ClientId client, const api::Hello& hello);
  void Report(api::StatusReply& status) const;
  absl::Status Settle(Effects& effects);
  bool MayPublish() const { return publishing && !topology.pending(); }

  Turn turn;
  storage::StoreClock clock;
  ClockReading clocks;
  Replies replies;
  absl::flat_hash_map<ClientId, std::string> applications;

  Outbox outbox;
  Relay relay;
  Topology topology;
  api::LinkStatus link;
  bool publishing = true;
};

// The one place where a batch is written and effects leave the core.
absl::Status Core::Parts::Settle(Effects& effects) {
  absl::Status status = turn.batch.status();
  const bool write = status.ok() && (turn.must_sync || !turn.batch.empty());
  if (write) {
    clock.Mark(clocks, *turn.ledger.mutable_clock());
    turn.batch.Put(storage::LedgerKey(), turn.ledger);
    status =
        turn.batch.Write(std::exchange(turn.must_sync, false) ? storage::Durability::kSynced
                                                              : storage::Durability::kBuffered);
  }
  if (!status.ok()) {
    replies.Fail(status, /*maybe_written=*/write);
    turn.commands.clear();
  }
  replies.Release(effects);
  if (!turn.commands.empty()) effects.Command(std::exchange(turn.commands, {}));
  return status;
}

MaybeError Core::Parts::Answer(ClientId client, api::Request& request, api::Response& response) {
  switch (request.kind_case()) {
    case api::Request::KIND_NOT_SET:
      return InvalidArgument(
          "the request is empty; expected hello, commit, get, status or the like");
    case api::Request::kHello:
      response.mutable_hello();
      return Hello(client, request.hello());
    case api::Request::kStatus:
      Report(*response.mutable_status());
      return std::nullopt;
    default:
      break;
  }

  const auto known = applications.find(client);
  if (known == applications.end()) {
    return InvalidArgument(R"(name the application first: {{"hello":{{"application":"NAME"}}}})");
  }
  const std::string& application = known->second;
  switch (request.kind_case()) {
    case api::Request::kCommit:
      return Commit(turn, outbox, application, *request.mutable_commit(),
                    *response.mutable_commit());
    case api::Request::kGet:
      return State(turn.batch, application).Get(request.get(), *response.mutable_get());
    case api::Request::kScan:
      return State(turn.batch, application).Scan(request.scan(), *response.mutable_scan());
    default:
      response.mutable_declare();
      return topology.Declare(request.declare());
  }
}

MaybeError Core::Parts::Hello(ClientId client, const api::Hello& hello) {
  RR_RETURN_IF_REFUSED(CheckName("application", hello.application()));
  const std::string& name = applications.try_emplace(client, hello.application()).first->second;
  if (name == hello.application()) return std::nullopt;
  return InvalidArgument("this connection is {}'s; open another for {}", name, hello.application());
}

void Core::Parts::Report(api::StatusReply& status) const {
  *status.mutable_link() = link;
  relay.Report(*status.mutable_outbox());
  topology.Report(*status.mutable_topology());
}

Core::Core(storage::Store& store, const CoreOptions& options, Machine machine)
    : parts_(std::make_unique<Parts>(store, options, std::move(machine))) {}

Core::~Core() = default;

void Core::BeginTurn(const ClockReading& clocks) {
  parts_->clocks = clocks;
  parts_->turn.now = parts_->clock.At(clocks);
  parts_->turn.wall_time = std::chrono::floor<std::chrono::seconds>(clocks.since_1970).count();
}

size_t Core::Handle(ClientId client, api::Request& request) {
  api::Response& response = parts_->replies.Add(client, request.id());
  const MaybeError error = parts_->Answer(client, request, response);
  const size_t size = parts_->replies.Count(response);
  if (!error) return size;
  // What was built of the reply keeps its memory until the turn ends, so it stays counted.
  *response.mutable_error() = *error;
  return size + parts_->replies.Count(response);
}

size_t Core::Refuse(ClientId client, uint32_t request_id, api::Error error) {
  api::Response& response = parts_->replies.Add(client, request_id);
  *response.mutable_error() = std::move(error);
  return parts_->replies.Count(response);
}

void Core::Disconnect(ClientId client) { parts_->applications.erase(client); }

void Core::Handle(const LinkEvent& event) {
  Relay& relay = parts_->relay;
  Topology& topology = parts_->topology;
  api::LinkStatus& link = parts_->link;
  std::visit(Overloaded{
                 [&](const LinkUp& up) {
                   link.set_state(api::LinkStatus::UP);
                   link.set_broker(Printable(up.broker));
                   relay.OnLinkUp(up);
                   topology.OnLinkUp();
                 },
                 [&](const LinkDown& down) {
                   link.set_state(api::LinkStatus::DOWN);
                   link.set_broker(Printable(down.broker));
                   link.set_last_error(Printable(down.error));
                   relay.OnLinkDown();
                   topology.OnLinkDown();
                 },
                 [&](const LinkBlocked& alarm) {
                   link.set_state(alarm.blocked ? api::LinkStatus::BLOCKED : api::LinkStatus::UP);
                   if (alarm.blocked) link.set_last_error(Printable(alarm.reason));
                 },
                 [&](const ChannelOpened& opened) { relay.OnChannelOpened(opened); },
                 [&](const ChannelClosed& closed) { relay.OnChannelClosed(closed); },
                 [&](const Confirmed& confirmed) { relay.OnConfirmed(confirmed); },
                 [&](const Returned& returned) { relay.OnReturned(returned); },
                 [&](const TopologyDeclared& declared) {
                   const bool was_pending = topology.pending();
                   topology.OnDeclared(declared);
                   if (was_pending && !topology.pending()) relay.ProbeNow();
                 },
             },
             event);
}

bool Core::TurnIsFull() const {
  return parts_->replies.size() >= kTurnRequests ||
         parts_->replies.bytes() + parts_->turn.batch.bytes() >= kTurnBytes;
}

absl::Status Core::FinishTurn(Effects& effects) {
  RR_RETURN_IF_ERROR(parts_->Settle(effects));
  // The relay reads the store, so it runs after the sync, and can publish nothing unsynced.
  if (parts_->relay.has_obstacles()) parts_->topology.Doubt();
  parts_->topology.Advance();
  if (parts_->MayPublish()) parts_->relay.Fill();
  return parts_->Settle(effects);
}

std::optional<Duration> Core::TimeToNextTurn() const {
  const Deadline due = Earlier(parts_->topology.NextDeadline(),
                               parts_->MayPublish() ? parts_->relay.NextDeadline() : std::nullopt);
  if (!due) return std::nullopt;
  return std::max(*due - parts_->turn.now, Duration::zero());
}

void Core::StopPublishing() { parts_->publishing = false; }

bool Core::AwaitsConfirms() const { return parts_->relay.in_flight() > 0; }

}  // namespace rr
