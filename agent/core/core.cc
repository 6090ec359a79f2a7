#include "agent/core/core.h"

#include <glog/logging.h>

#include <algorithm>
#include <future>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "agent/core/link_state.h"
#include "agent/core/names.h"
#include "agent/core/parts.h"
#include "storage/salvage.h"

namespace rr {

using namespace std::chrono_literals;

// What outlives a failure of the store.
struct Core::State {
  State(CoreOptions options, Machine machine)
      : options(std::move(options)),
        machine(std::move(machine)),
        link(this->options.has_broker, now()) {}

  Duration now() const { return machine.clocks.since_boot; }
  absl::Status OpenStore();
  void CloseStore(const absl::Status& cause);
  void Reopen();
  void Settle(Effects& effects);
  void SealIfIdle();
  MaybeError Answer(Caller& caller, api::Request& request, api::Response& response);
  MaybeError Hello(Caller& caller, const std::string& application) const;
  void Report(api::StatusReply& status);

  const CoreOptions options;
  Machine machine;
  LinkState link;
  Replies replies;
  absl::flat_hash_map<ClientId, Caller> callers;
  std::vector<LinkCommand> commands;
  bool stopping = false;
  // Set while the last batch is a synced one.
  std::optional<Duration> seal_at;

  // Null while the store cannot be written.
  std::unique_ptr<Parts> parts;
  std::string store_error;
  Backoff reopening{1s, 10s};
  Duration reopen_at{};
  // Set from when the open store shows damage until it is repaired. Another thread does that, since
  // it takes as long as a copy of the store, and `status` and the watchdog must be answered.
  std::function<absl::Status()> repair;
  std::future<absl::Status> repairing;
  // Shown while the store is closed.
  api::StatusReply last_status;
};

absl::Status Core::State::OpenStore() {
  absl::StatusOr<storage::Store> store = machine.open_store();
  if (!store.ok()) {
    CloseStore(store.status());
    return store.status();
  }
  parts = std::make_unique<Parts>(*std::move(store), options, machine, replies);
  parts->SetTime(machine.clocks);
  parts->stopping = stopping;
  parts->Report(last_status = {});
  commands.emplace_back(WantLink{Role::kOutbound, true});
  if (!std::exchange(store_error, "").empty()) LOG(INFO) << "the store is open again";
  return absl::OkStatus();
}

void Core::State::CloseStore(const absl::Status& cause) {
  const std::string error = Printable(Reason(cause));
  if (parts || absl::IsResourceExhausted(cause)) {
    LOG_EVERY_T(ERROR, 60) << "the store failed: " << error;
  }
  if (parts && absl::IsDataLoss(cause)) {
    repair = std::bind_front(storage::Repair, parts->store.dir(), options.max_store_bytes, cause);
  }
  parts.reset();
  store_error = error;
  reopen_at = now() + reopening.Next(machine.random());
  commands = {WantLink{Role::kOutbound, false}, WantLink{Role::kInbound, false}};
}

void Core::State::Reopen() {
  if (repair) {
    if (!repairing.valid()) repairing = std::async(std::launch::async, repair);
    reopen_at = now() + 100ms;
    if (repairing.wait_for(0s) != std::future_status::ready) return;
    if (const absl::Status status = repairing.get(); !status.ok()) {
      store_error = Printable(Reason(status));
      LOG(ERROR) << "the store is damaged: " << store_error;
      // Each try may write as much as the store holds.
      reopen_at = now() + 10min;
      return;
    }
    repair = nullptr;
  }
  OpenStore().IgnoreError();
}

// The one place where a batch is written and effects leave the core.
void Core::State::Settle(Effects& effects) {
  if (parts) {
    Turn& turn = parts->turn;
    parts->Flush();
    absl::Status status = turn.batch.status();
    const bool write = status.ok() && (turn.must_sync || !turn.batch.empty());
    if (write) {
      seal_at = turn.must_sync ? std::optional(now() + 250ms) : std::nullopt;
      parts->clock.Mark(machine.clocks, *turn.ledger.mutable_clock());
      turn.batch.Put(storage::LedgerKey(), turn.ledger);
      status =
          turn.batch.Write(std::exchange(turn.must_sync, false) ? storage::Durability::kSynced
                                                                : storage::Durability::kBuffered);
    }
    if (!status.ok()) {
      parts->Dismiss();
      replies.Fail(status, /*maybe_written=*/write);
      CloseStore(status);
    } else if (!turn.commands.empty()) {
      turn.commands.insert(turn.commands.begin(), commands.begin(), commands.end());
      commands = std::exchange(turn.commands, {});
    }
  }
  replies.Release(effects);
  if (!commands.empty()) effects.Command(std::exchange(commands, {}));
}

// Damage to a commit is told from a torn tail by a later batch, so the last one gets an empty batch
// after it.
void Core::State::SealIfIdle() {
  if (!parts || !seal_at || now() < *seal_at) return;
  seal_at.reset();
  // The batch keeps a failure for Settle.
  parts->turn.batch.Write(storage::Durability::kBuffered).IgnoreError();
}

MaybeError Core::State::Answer(Caller& caller, api::Request& request, api::Response& response) {
  if (request.has_hello()) {
    response.mutable_hello();
    return Hello(caller, request.hello().application());
  }
  if (request.has_status()) {
    Report(*response.mutable_status());
    return std::nullopt;
  }
  if (!parts) return MakeError(api::Error::UNAVAILABLE, "the store failed: {}", store_error);
  return parts->Answer(caller, request, response);
}

MaybeError Core::State::Hello(Caller& caller, const std::string& application) const {
  RR_RETURN_IF_REFUSED(CheckName("application", application));
  if (!caller.application.empty() && caller.application != application) {
    return InvalidArgument("this connection is {}'s; open another for {}", caller.application,
                           application);
  }
  if (options.policy) {
    const auto rights = options.policy->find(application);
    const bool listed = rights != options.policy->end();
    if (!caller.credentials.is_operator &&
        !(listed && rights->second.users.contains(caller.credentials.uid))) {
      return MakeError(api::Error::PERMISSION_DENIED, "the policy does not let user {} act as {}",
                       caller.credentials.uid, application);
    }
    if (listed) caller.rights = &rights->second;
  }
  caller.application = application;
  return std::nullopt;
}

void Core::State::Report(api::StatusReply& status) {
  if (parts) parts->Report(last_status = {});
  status = last_status;
  status.mutable_store()->set_error(store_error);
  link.Report(now(), machine.traffic(), *status.mutable_link());
}

absl::StatusOr<Core> Core::Start(CoreOptions options, Machine machine) {
  Core core(std::make_unique<State>(std::move(options), std::move(machine)));
  absl::Status status = core.state_->OpenStore();
  // With nobody on site, a full disk is to be waited out.
  if (!status.ok() && !absl::IsResourceExhausted(status)) return status;
  return core;
}

Core::Core(std::unique_ptr<State> state) : state_(std::move(state)) {}
Core::Core(Core&&) noexcept = default;
Core::~Core() = default;

void Core::BeginTurn(const ClockReading& clocks) {
  state_->machine.clocks = clocks;
  if (!state_->parts && state_->now() >= state_->reopen_at) state_->Reopen();
  if (state_->parts) state_->parts->SetTime(clocks);
}

void Core::Connect(ClientId client, Credentials credentials) {
  state_->callers[client] = {client, credentials};
}

size_t Core::Handle(ClientId client, api::Request& request) {
  api::Response& response = state_->replies.New(request.id());
  if (MaybeError error = state_->Answer(state_->callers.at(client), request, response)) {
    state_->replies.Replace(response, *std::move(error));
  }
  return response.kind_case() == api::Response::KIND_NOT_SET
             ? 0
             : state_->replies.Add(client, response);
}

size_t Core::Refuse(ClientId client, uint32_t request_id, api::Error error) {
  api::Response& response = state_->replies.New(request_id);
  *response.mutable_error() = std::move(error);
  return state_->replies.Add(client, response);
}

void Core::Disconnect(ClientId client) {
  if (state_->parts) state_->parts->receiving.OnDisconnect(client);
  state_->callers.erase(client);
}

void Core::Handle(LinkEvent& event) {
  state_->link.Note(state_->now(), event);
  if (state_->parts) state_->parts->Handle(event);
}

bool Core::TurnIsFull() const {
  const uint64_t max_bytes = std::min<uint64_t>(2 * kMiB, state_->options.max_store_bytes / 128);
  return state_->replies.full() ||
         (state_->parts && state_->parts->turn.batch.bytes() >= max_bytes);
}

bool Core::TurnMustSync() const { return state_->parts && state_->parts->turn.must_sync; }

void Core::FinishTurn(Effects& effects) {
  if (state_->parts) state_->parts->AdvanceBeforeSync();
  state_->Settle(effects);
  state_->SealIfIdle();
  if (state_->parts) state_->parts->AdvanceAfterSync();
  state_->Settle(effects);
}

api::StatusReply Core::Status(const ClockReading& clocks) {
  state_->machine.clocks = clocks;
  if (state_->parts) state_->parts->SetTime(clocks);
  api::StatusReply status;
  state_->Report(status);
  return status;
}

std::optional<Duration> Core::TimeToNextTurn() const {
  Parts* parts = state_->parts.get();
  if (parts == nullptr) return std::max(state_->reopen_at - state_->now(), Duration::zero());
  Deadline due = parts->NextDeadline();
  if (state_->seal_at) due = Earlier(due, parts->turn.now + (*state_->seal_at - state_->now()));
  if (!due) return std::nullopt;
  return std::max(*due - parts->turn.now, Duration::zero());
}

void Core::BeginStop() {
  state_->stopping = true;
  if (state_->parts) state_->parts->stopping = true;
}

bool Core::AwaitsConfirms() const { return state_->parts && state_->parts->relay.in_flight() > 0; }

}  // namespace rr
