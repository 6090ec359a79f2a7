// Lets incoming messages into the inbox: each once, and behind its predecessor.
#pragma once

#include <string>
#include <vector>

#include "agent/core/receiving/inbox.h"
#include "agent/core/receiving/strands.h"

namespace rr {

class Sequencer {
 public:
  Sequencer(Turn& turn, Retention& retention, Inbox& inbox)
      : turn_(turn), inbox_(inbox), strands_(turn, retention, inbox) {}

  // With a `fault`, the message is kept, and fails when its turn comes.
  void Admit(Subscription& subscription, storage::InboxRecord& message, const std::string& fault);

  // A mark rests on the queue being first-in first-out, and RabbitMQ 3's quorum queues scramble
  // what they requeue. So between these two calls marks are only noted.
  static void DeferMarks(Subscription& subscription);
  void ActOnMarks(Subscription& subscription);

  // Lets a held message go ahead of the one that it waits for, marked as a gap. If that one has not
  // come, it still keeps behind the chain's earlier messages that have.
  void Release(Entry& entry);

  // Releases a bounded number of the messages whose gap_timeout is over. Returns whether it stopped
  // at the bound.
  bool ReleaseOverdue(Subscription& subscription);

 private:
  void Announce(Entry& entry, storage::ConsumeRecord record);
  void Enter(Entry& entry, const std::string& previous_id);
  void TakeMark(Subscription& subscription, const Identity& identity);
  void Free(Subscription& subscription, const std::vector<uint64_t>& serials);

  Turn& turn_;
  Inbox& inbox_;
  Strands strands_;
};

}  // namespace rr
