// Hands inbox messages out under leases, and deals with how each lease ends.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/core/receiving/inbox.h"
#include "agent/core/receiving/leases.h"

namespace rr {

class Deliveries {
 public:
  Deliveries(Turn& turn, Subscriptions& subscriptions, Inbox& inbox)
      : turn_(turn), subscriptions_(subscriptions), inbox_(inbox) {}

  bool HasReady(const Subscription& subscription) const;
  // Leases up to `max` messages to the client.
  void Deliver(Subscription& subscription, ClientId client, uint32_t max, api::ReceiveReply& reply);

  // Changes nothing. Gives the receipts' numbers, in order, for Ack.
  MaybeError CheckAcks(const std::string& application, const api::Commit& commit,
                       std::vector<uint64_t>& receipts);
  void Ack(const std::vector<uint64_t>& receipts);
  MaybeError Nack(const std::string& application, const api::Nack& request);
  MaybeError Extend(const std::string& application, const api::Extend& request);

  void OnDisconnect(ClientId client);
  void ExpireLeases();
  Deadline NextDeadline() const;

  const Leases& leases() const { return leases_; }

 private:
  // How much more a reply can take.
  struct Room {
    uint32_t messages = 0;
    int64_t bytes = 0;
    explicit operator bool() const { return messages > 0 && bytes > 0; }
  };

  void Grant(Lease lease, Entry first, Room& room, api::ReceiveReply& reply);
  std::optional<Entry> SuccessorOf(const Entry& entry);
  MaybeError ReadReceipt(const std::string& application, const std::string& text,
                         uint64_t& receipt);
  // Ends the lease from this receipt on. If its turn had come, the message is charged an attempt.
  void GiveBack(uint64_t receipt, std::string_view error);

  Turn& turn_;
  Subscriptions& subscriptions_;
  Inbox& inbox_;
  Leases leases_;
  // Every ready message of a lower rank is leased.
  std::map<storage::SubscriptionId, uint64_t> next_rank_;
};

}  // namespace rr
