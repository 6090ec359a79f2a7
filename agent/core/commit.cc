#include "agent/core/admission.h"
#include "agent/core/idempotency.h"
#include "agent/core/parts.h"
#include "agent/core/state.h"

namespace rr {

MaybeError Commit(Parts& parts, const Caller& caller, api::Commit& commit,
                  api::CommitReply& reply) {
  Turn& turn = parts.turn;
  Idempotency idempotency(turn, parts.retention, caller.application, commit);
  RR_RETURN_IF_REFUSED(idempotency.Replay(reply));
  if (reply.replayed()) return std::nullopt;

  State state(turn.batch, caller.application);
  Deliveries& deliveries = parts.receiving.deliveries;
  std::vector<uint64_t> receipts;
  const size_t operations =
      commit.require_size() + commit.writes_size() + commit.messages_size() + commit.acks_size();
  RR_RETURN_IF_REFUSED(CheckLimit("the commit", operations, limits::kOperations, "operations"));
  RR_RETURN_IF_REFUSED(CheckEach("messages", commit.messages(), CheckMessage));
  RR_RETURN_IF_REFUSED(deliveries.CheckAcks(caller.application, commit, receipts));
  RR_RETURN_IF_REFUSED(state.Check(commit, reply));
  Admission admission(parts, caller, commit);
  RR_RETURN_IF_REFUSED(admission.Check());

  // Nothing is refused from here on.
  turn.must_sync = true;
  turn.ledger.set_last_version(turn.ledger.last_version() + 1);
  reply.set_version(turn.ledger.last_version());
  admission.MakeRoom();
  state.Apply(commit, reply);
  for (api::Message& message : *commit.mutable_messages()) {
    reply.add_message_ids(parts.outbox.Append(caller.application, message));
  }
  deliveries.Ack(receipts);
  idempotency.Record(reply);
  return std::nullopt;
}

}  // namespace rr
