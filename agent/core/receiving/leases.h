// Who has which inbox messages. In memory only: a restart ends every lease at no cost in attempts.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "agent/core/client_id.h"
#include "agent/core/turn.h"
#include "storage/inbox_keys.h"

namespace rr {

// One message, and those of its group that were delivered with it. Their receipts are consecutive
// numbers.
struct Lease {
  ClientId client{};
  storage::SubscriptionId subscription{};
  Stamp deadline;
  int64_t chain = 0;
  bool late = false;
  std::vector<uint64_t> serials;
  uint64_t first_receipt = 0;
  size_t acked = 0;

  uint64_t next_receipt() const { return first_receipt + acked; }
  uint64_t next_serial() const { return serials[acked]; }
};

class Leases {
 public:
  struct Counts {
    uint64_t leases = 0;
    uint64_t messages = 0;
  };

  // Gives the lease its receipts, and returns the first.
  uint64_t Grant(Lease lease);
  // The lease in which this receipt is still good. A pointer is good until the next change.
  const Lease* Find(uint64_t receipt) const;

  // Its next message has been acked.
  void Advance(const Lease& lease);
  // Ends the lease of this receipt's message and of those after it.
  void EndFrom(const Lease& lease, uint64_t receipt);
  void Renew(const Lease& lease, Stamp deadline);

  bool Covers(uint64_t serial) const { return serials_.contains(serial); }
  Counts CountsOf(storage::SubscriptionId subscription) const;
  // The next receipt of each of the client's leases.
  std::vector<uint64_t> ReceiptsOf(ClientId client) const;
  // The lease that ends first.
  const Lease* Soonest() const;
  // Whether a late message would put the chain at two clients at once. Others keep apart by waiting
  // for their predecessors.
  bool WouldShareChain(const Lease& wanted) const;

 private:
  void EraseIfEmpty(const Lease& lease);

  // By first receipt.
  absl::btree_map<uint64_t, Lease> leases_;
  absl::btree_set<std::pair<Stamp, uint64_t>> by_deadline_;
  absl::btree_set<std::pair<ClientId, uint64_t>> by_client_;
  absl::flat_hash_set<uint64_t> serials_;
  absl::flat_hash_map<storage::SubscriptionId, Counts> counts_;
  size_t late_leases_ = 0;
  uint64_t last_receipt_ = 0;
};

}  // namespace rr
