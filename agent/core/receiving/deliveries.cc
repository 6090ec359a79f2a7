#include "agent/core/receiving/deliveries.h"

#include <glog/logging.h>

#include <algorithm>

#include "agent/core/durations.h"
#include "agent/core/tables.h"
#include "agent/protocol/payload.h"
#include "storage/message_id.h"

namespace rr {
namespace {

using storage::InboxEntry;

// A reply ends with the delivery that takes it past this.
constexpr int64_t kReplyBytes = kMiB;
constexpr Duration kSharedChainDelay{250};
constexpr uint32_t kMaxDoublings = 6;

void Describe(const InboxEntry& entry, storage::InboxRecord message, api::Delivery& delivery) {
  delivery.set_message_id(AsText(entry.id().empty() ? message.message_id() : entry.id()));
  delivery.set_producer(AsText(entry.producer()));
  delivery.set_group(AsText(entry.group()));
  delivery.set_attempt(entry.attempts() + 1);
  delivery.set_gap(entry.gap());
  delivery.set_late(entry.late());
  if (message.event() == storage::InboxRecord::NONE) {
    delivery.set_not_deduplicated(entry.id().empty());
  } else {
    delivery.mutable_event()->set_kind(static_cast<api::Delivery::Event::Kind>(message.event()));
    delivery.mutable_event()->set_reason(AsText(message.event_reason()));
  }
  delivery.set_exchange(AsText(message.exchange()));
  delivery.set_routing_key(AsText(message.routing_key()));
  SetBytes(*delivery.mutable_body(), std::move(*message.mutable_body()));

  const storage::Properties& properties = message.properties();
  FillApiProperties(properties, delivery);
  if (!properties.user_id().empty()) delivery.set_user_id(AsText(properties.user_id()));
  if (!properties.expiration().empty()) delivery.set_expiration(AsText(properties.expiration()));
  if (properties.has_priority()) delivery.set_priority(properties.priority());
}

Duration LeaseOf(const Subscription& subscription) {
  return Duration(subscription.settings().lease_ms());
}

}  // namespace

bool Deliveries::HasReady(const Subscription& subscription) const {
  return subscription.count(InboxEntry::READY) > leases_.CountsOf(subscription.id()).leases;
}

void Deliveries::Deliver(Subscription& subscription, ClientId client, uint32_t max,
                         api::ReceiveReply& reply) {
  if (!HasReady(subscription)) return;
  uint64_t& next_rank = next_rank_[subscription.id()];
  auto ranks =
      turn_.batch.Scan(storage::RankRange(subscription.id(), InboxEntry::READY, next_rank));
  for (Room room{max, kReplyBytes}; room && HasReady(subscription) && ranks.Next();) {
    const storage::Rank rank = storage::ParseRankKey(ranks.key());
    std::optional<Entry> entry;
    if (!leases_.Covers(rank.slot.serial)) entry = inbox_.Find(subscription, rank.slot.serial);
    // A message that has failed before goes alone. If it kills its worker again, it takes no other
    // message's attempts with it.
    const bool alone = entry && entry->record.attempts() > 0;
    if (alone && !reply.deliveries().empty()) return;
    next_rank = rank.rank + 1;
    if (!entry) continue;

    Lease lease{.client = client,
                .subscription = subscription.id(),
                .deadline = turn_.now + LeaseOf(subscription),
                .chain = entry->record.chain(),
                .late = entry->record.late()};
    if (leases_.WouldShareChain(lease)) {
      inbox_.Delay(*entry, turn_.now + kSharedChainDelay);
      continue;
    }
    Grant(std::move(lease), *std::move(entry), room, reply);
    if (alone) return;
  }
}

void Deliveries::Grant(Lease lease, Entry first, Room& room, api::ReceiveReply& reply) {
  const int start = reply.deliveries_size();
  for (std::optional<Entry> entry = std::move(first); entry;
       entry = room ? SuccessorOf(*entry) : std::nullopt) {
    api::Delivery& delivery = *reply.add_deliveries();
    Describe(entry->record,
             turn_.batch.Get(storage::InboxKey(entry->slot())).value_or(storage::InboxRecord()),
             delivery);
    delivery.set_follows(!lease.serials.empty());
    lease.serials.push_back(entry->serial);
    --room.messages;
    room.bytes -= static_cast<int64_t>(entry->record.bytes());
  }
  uint64_t receipt = leases_.Grant(std::move(lease));
  for (int i = start; i < reply.deliveries_size(); ++i) {
    reply.mutable_deliveries(i)->set_receipt(MessageId(turn_.run, receipt++));
  }
}

std::optional<Entry> Deliveries::SuccessorOf(const Entry& entry) {
  Subscription& subscription = *entry.subscription;
  if (subscription.count(InboxEntry::BEHIND) == 0 || entry.record.id().empty()) return std::nullopt;
  const auto record =
      turn_.batch.Get(subscription.ConsumeKey(entry.record.producer(), entry.record.id()));
  if (!record || record->waiters().empty()) return std::nullopt;
  std::optional<Entry> successor = inbox_.Find(subscription, record->waiters(0));
  return successor && !successor->record.set_aside() ? successor : std::nullopt;
}

MaybeError Deliveries::ReadReceipt(const std::string& application, const std::string& text,
                                   uint64_t& receipt) {
  receipt = RunOf(text) == turn_.run ? SerialOf(text) : 0;
  const Lease* lease = leases_.Find(receipt);
  if (lease != nullptr && lease->deadline > turn_.now &&
      subscriptions_.Find(lease->subscription)->record().application() == application) {
    return std::nullopt;
  }
  return MakeError(
      api::Error::LEASE_LOST,
      "receipt {} has no lease: it ran out, was acked or given back, or ended with its "
      "connection",
      text);
}

MaybeError Deliveries::CheckAcks(const std::string& application, const api::Commit& commit,
                                 std::vector<uint64_t>& receipts) {
  RR_RETURN_IF_REFUSED(CheckEach("acks", commit.acks(), [&](const std::string& text) {
    return ReadReceipt(application, text, receipts.emplace_back());
  }));
  std::sort(receipts.begin(), receipts.end());
  return CheckEach("acks", commit.acks(), [&](const std::string& text) -> MaybeError {
    const uint64_t receipt = SerialOf(text);
    const auto [begin, end] = std::equal_range(receipts.begin(), receipts.end(), receipt);
    if (end - begin > 1) return InvalidArgument("receipt {} is given twice", text);
    if (receipt == leases_.Find(receipt)->next_receipt() ||
        (begin != receipts.begin() && *std::prev(begin) == receipt - 1)) {
      return std::nullopt;
    }
    return InvalidArgument("receipt {} follows a delivery of its group that is not acked", text);
  });
}

void Deliveries::Ack(const std::vector<uint64_t>& receipts) {
  for (const uint64_t receipt : receipts) {
    const Lease& lease = *CHECK_NOTNULL(leases_.Find(receipt));
    Subscription& subscription = *subscriptions_.Find(lease.subscription);
    if (const auto entry = inbox_.Find(subscription, lease.next_serial())) {
      inbox_.Finish(*entry, /*skipped=*/false);
    }
    // The next of the group could not be finished until now, so it gets its full time.
    const Stamp renewed = turn_.now + LeaseOf(subscription);
    if (lease.acked + 1 < lease.serials.size() && lease.deadline < renewed) {
      leases_.Renew(lease, renewed);
    }
    leases_.Advance(lease);
  }
}

MaybeError Deliveries::Nack(const std::string& application, const api::Nack& request) {
  uint64_t receipt = 0;
  RR_RETURN_IF_REFUSED(ReadReceipt(application, request.receipt(), receipt));
  GiveBack(receipt, request.error().empty() ? "nacked" : request.error());
  return std::nullopt;
}

MaybeError Deliveries::Extend(const std::string& application, const api::Extend& request) {
  uint64_t receipt = 0;
  if (request.has_lease()) {
    RR_RETURN_IF_REFUSED(CheckDuration("lease", request.lease(), Duration(1)));
  }
  RR_RETURN_IF_REFUSED(ReadReceipt(application, request.receipt(), receipt));
  const Lease& lease = *leases_.Find(receipt);
  leases_.Renew(
      lease, turn_.now + (request.has_lease() ? ToDuration(request.lease())
                                              : LeaseOf(*subscriptions_.Find(lease.subscription))));
  return std::nullopt;
}

void Deliveries::GiveBack(uint64_t receipt, std::string_view error) {
  const Lease& lease = *CHECK_NOTNULL(leases_.Find(receipt));
  Subscription& subscription = *subscriptions_.Find(lease.subscription);
  std::optional<Entry> entry;
  if (receipt == lease.next_receipt()) entry = inbox_.Find(subscription, lease.next_serial());
  leases_.EndFrom(lease, receipt);
  if (!entry) return;

  turn_.must_sync = true;
  const uint32_t earlier_attempts = entry->record.attempts();
  entry->record.set_attempts(earlier_attempts + 1);
  entry->record.set_error(std::string(CutText(error, limits::kErrorBytes)));
  if (entry->record.attempts() >= subscriptions_.MaxAttemptsOf(subscription)) {
    LOG_EVERY_T(WARNING, 10) << Printable(
        fmt::format("message {} from {} failed: {}", entry->record.id(),
                    subscription.record().queue(), error),
        500);
    return inbox_.Fail(*entry);
  }
  const uint64_t delay_ms = subscription.settings().retry_delay_ms()
                            << std::min(earlier_attempts, kMaxDoublings);
  inbox_.Delay(*entry, turn_.now + Duration(delay_ms));
}

void Deliveries::OnDisconnect(ClientId client) {
  for (const uint64_t receipt : leases_.ReceiptsOf(client)) {
    GiveBack(receipt, "the application's connection closed");
  }
}

void Deliveries::ExpireLeases() {
  while (turn_.IsDue(NextDeadline())) {
    GiveBack(leases_.Soonest()->next_receipt(), "the lease ran out");
  }
}

Deadline Deliveries::NextDeadline() const {
  const Lease* soonest = leases_.Soonest();
  return soonest == nullptr ? std::nullopt : Deadline(soonest->deadline);
}

}  // namespace rr
