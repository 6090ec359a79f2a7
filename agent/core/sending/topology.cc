#include "agent/core/sending/topology.h"

#include <glog/logging.h>

#include <utility>

#include "agent/core/sending/declarations.h"

namespace rr {

Topology::Topology(Turn& turn)
    : turn_(turn),
      stored_(turn.batch.Get(storage::TopologyKey()).value_or(storage::Topology())),
      backoff_(turn.NewBackoff()) {
  Require();
}

MaybeError Topology::Declare(const api::Declare& request) {
  storage::Topology merged = stored_;
  RR_RETURN_IF_REFUSED(MergeDeclarations(request, merged));
  stored_ = std::move(merged);
  turn_.batch.Put(storage::TopologyKey(), stored_);
  turn_.must_sync = true;
  errors_.clear();
  backoff_.Reset();
  Require();
  return std::nullopt;
}

void Topology::Require() {
  pending_ = stored_.ByteSizeLong() > 0;
  retry_at_ = pending_ ? Deadline(Stamp()) : std::nullopt;
  // An answer that is on its way speaks of the old list.
  under_way_ = false;
}

void Topology::OnLinkUp() {
  link_up_ = true;
  if (!std::exchange(was_fatal_, false)) Require();
}

void Topology::OnLinkDown() { link_up_ = under_way_ = false; }

void Topology::OnDeclared(const TopologyDeclared& event) {
  if (!under_way_ || event.ticket != ticket_) return;
  under_way_ = pending_ = false;
  was_fatal_ = event.fatal;
  if (event.errors != errors_) {
    for (const std::string& error : event.errors) LOG(WARNING) << Printable(error);
  }
  errors_ = event.errors;
  if (!errors_.empty()) Doubt();
}

void Topology::Doubt() {
  if (retry_at_ || under_way_ || stored_.ByteSizeLong() == 0) return;
  retry_at_ = turn_.After(backoff_);
}

void Topology::Advance() {
  if (!turn_.IsDue(NextDeadline())) return;
  retry_at_.reset();
  under_way_ = true;
  turn_.commands.emplace_back(DeclareTopology{++ticket_, stored_});
}

void Topology::Report(api::TopologyStatus& status) const {
  status.set_pending(pending_);
  for (const std::string& error : errors_) status.add_errors(Printable(error));
}

}  // namespace rr
