// The stored exchanges, queues and bindings, and when to put them to the broker.
#pragma once

#include <string>
#include <vector>

#include "agent/core/turn.h"
#include "agent/protocol/errors.h"

namespace rr {

class Topology {
 public:
  explicit Topology(Turn& turn);

  MaybeError Declare(const api::Declare& request);

  void OnLinkUp();
  void OnLinkDown();
  void OnDeclared(const TopologyDeclared& event);
  // Something declared may have been deleted since, so declare it again after a back-off.
  void Doubt();

  // Tells the link to declare, if that is due.
  void Advance();
  Deadline NextDeadline() const { return link_up_ && !under_way_ ? retry_at_ : std::nullopt; }

  // Publishing waits while this holds: a message sent ahead of its binding would miss its queue.
  bool pending() const { return pending_; }
  void Report(api::TopologyStatus& status) const;

 private:
  void Require();

  Turn& turn_;
  storage::Topology stored_;
  bool link_up_ = false;
  bool pending_ = false;
  // Whether the link has been given `ticket_`, and has not answered.
  bool under_way_ = false;
  uint64_t ticket_ = 0;
  // The last try cost the connection, so the next connection should get some publishing done.
  bool was_fatal_ = false;
  Backoff backoff_;
  Deadline retry_at_;
  std::vector<std::string> errors_;
};

}  // namespace rr
