// All that the core is made of. Private to it.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "agent/core/core.h"
#include "agent/core/receiving/receiving.h"
#include "agent/core/sending/outbox.h"
#include "agent/core/sending/relay.h"
#include "agent/core/sending/topology.h"

namespace rr {

struct Caller {
  ClientId id{};
  Credentials credentials;
  // Empty until its hello.
  std::string application;
};

struct Parts {
  Parts(storage::Store& store, const CoreOptions& options, Core::Machine machine)
      : turn(store, options, std::move(machine.random)),
        clock(turn.ledger.clock(), std::move(machine.boot_id), machine.clocks) {
    link.set_state(options.has_broker ? api::LinkStatus::DOWN : api::LinkStatus::NO_BROKER);
  }

  Turn turn;
  storage::StoreClock clock;
  ClockReading clocks;
  Replies replies;
  absl::flat_hash_map<ClientId, Caller> callers;

  Retention retention{turn};
  Receiving receiving{turn, retention, replies};
  Outbox outbox{turn, retention};
  Relay relay{turn, receiving.fates};
  Topology topology{turn};
  api::LinkStatus link;
  bool stopping = false;
};

// Fills in the response, or leaves it with no kind if the answer is to come later.
MaybeError Answer(Parts& parts, Caller& caller, api::Request& request, api::Response& response);

// Checks the whole commit, and only then adds it to the turn's batch. Takes its payloads.
MaybeError Commit(Parts& parts, const Caller& caller, api::Commit& commit, api::CommitReply& reply);

}  // namespace rr
