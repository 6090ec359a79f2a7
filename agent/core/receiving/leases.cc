#include "agent/core/receiving/leases.h"

#include <algorithm>
#include <iterator>

namespace rr {

uint64_t Leases::Grant(Lease lease) {
  const uint64_t first = lease.first_receipt = last_receipt_ + 1;
  last_receipt_ += lease.serials.size();
  serials_.insert(lease.serials.begin(), lease.serials.end());
  by_deadline_.emplace(lease.deadline, first);
  by_client_.emplace(lease.client, first);
  Counts& counts = counts_[lease.subscription];
  ++counts.leases;
  counts.messages += lease.serials.size();
  late_leases_ += lease.late ? 1 : 0;
  leases_.emplace_hint(leases_.end(), first, std::move(lease));
  return first;
}

const Lease* Leases::Find(uint64_t receipt) const {
  const auto after = leases_.upper_bound(receipt);
  if (after == leases_.begin()) return nullptr;
  const Lease& lease = std::prev(after)->second;
  const bool good =
      receipt >= lease.next_receipt() && receipt - lease.first_receipt < lease.serials.size();
  return good ? &lease : nullptr;
}

void Leases::Advance(const Lease& lease) {
  serials_.erase(lease.next_serial());
  --counts_[lease.subscription].messages;
  ++leases_.at(lease.first_receipt).acked;
  EraseIfEmpty(lease);
}

void Leases::EndFrom(const Lease& lease, uint64_t receipt) {
  std::vector<uint64_t>& serials = leases_.at(lease.first_receipt).serials;
  for (; serials.size() > receipt - lease.first_receipt; serials.pop_back()) {
    serials_.erase(serials.back());
    --counts_[lease.subscription].messages;
  }
  EraseIfEmpty(lease);
}

void Leases::EraseIfEmpty(const Lease& lease) {
  if (lease.acked < lease.serials.size()) return;
  const uint64_t first = lease.first_receipt;
  by_deadline_.erase({lease.deadline, first});
  by_client_.erase({lease.client, first});
  if (--counts_[lease.subscription].leases == 0) counts_.erase(lease.subscription);
  late_leases_ -= lease.late ? 1 : 0;
  leases_.erase(first);
}

void Leases::Renew(const Lease& lease, Stamp deadline) {
  by_deadline_.erase({lease.deadline, lease.first_receipt});
  by_deadline_.emplace(deadline, lease.first_receipt);
  leases_.at(lease.first_receipt).deadline = deadline;
}

Leases::Counts Leases::CountsOf(storage::SubscriptionId subscription) const {
  const auto counts = counts_.find(subscription);
  return counts == counts_.end() ? Counts() : counts->second;
}

std::vector<uint64_t> Leases::ReceiptsOf(ClientId client) const {
  std::vector<uint64_t> receipts;
  for (auto entry = by_client_.lower_bound({client, 0});
       entry != by_client_.end() && entry->first == client; ++entry) {
    receipts.push_back(leases_.at(entry->second).next_receipt());
  }
  return receipts;
}

const Lease* Leases::Soonest() const {
  return by_deadline_.empty() ? nullptr : &leases_.at(by_deadline_.begin()->second);
}

bool Leases::WouldShareChain(const Lease& wanted) const {
  if (wanted.chain == 0 || (!wanted.late && late_leases_ == 0)) return false;
  return std::any_of(leases_.begin(), leases_.end(), [&](const auto& entry) {
    const Lease& other = entry.second;
    return (wanted.late || other.late) && other.chain == wanted.chain &&
           other.subscription == wanted.subscription && other.client != wanted.client;
  });
}

}  // namespace rr
