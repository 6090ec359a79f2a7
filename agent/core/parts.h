// All of the core that rests on an open store. When a write fails, it is thrown away and made anew,
// since only the disk then knows what is true. Private to the core.
#pragma once

#include <string>
#include <vector>

#include "agent/core/backups.h"
#include "agent/core/core.h"
#include "agent/core/receiving/receiving.h"
#include "agent/core/sending/outbox.h"
#include "agent/core/sending/relay.h"
#include "agent/core/sending/topology.h"
#include "agent/core/space.h"
#include "storage/salvage.h"

namespace rr {

struct Caller {
  ClientId id{};
  Credentials credentials;
  // Empty until its hello.
  std::string application;
  // Null if there is no policy.
  const Rights* rights = nullptr;
};

struct Parts {
  Parts(storage::Store opened, const CoreOptions& options, const Core::Machine& machine,
        Replies& replies)
      : store(std::move(opened)),
        turn(store, options, machine.random),
        clock(turn.ledger.clock(), machine.boot_id, machine.clocks),
        receiving(turn, retention, replies),
        backups(turn, store, replies) {}

  void SetTime(const ClockReading& clocks);

  // Fills in the response, or leaves it with no kind if the answer is to come later.
  MaybeError Answer(const Caller& caller, api::Request& request, api::Response& response);
  void Handle(LinkEvent& event);
  void Report(api::StatusReply& status);

  // The work that shares the requests' batch, and the work that reads what that batch wrote.
  void AdvanceBeforeSync();
  void AdvanceAfterSync();
  // Puts into the batch what is stored once for each turn.
  void Flush();
  Deadline NextDeadline();
  // Answers the requests that are waiting.
  void Dismiss();

  storage::Store store;
  Turn turn;
  storage::StoreClock clock;
  Retention retention{turn};
  Receiving receiving;
  Catalogue catalogue{turn};
  Relay relay{turn, catalogue, receiving.fates};
  Outbox outbox{turn, retention, catalogue, relay};
  Topology topology{turn};
  Space space{turn, store, receiving.subscriptions};
  Backups backups;
  std::vector<std::string> damage = storage::ReportedDamage(store.dir());
  bool stopping = false;
};

// Checks the whole commit, and only then adds it to the turn's batch. Takes its payloads.
MaybeError Commit(Parts& parts, const Caller& caller, api::Commit& commit, api::CommitReply& reply);

}  // namespace rr
