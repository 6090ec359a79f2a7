#include "agent/core/receiving/receiving.h"

namespace rr {

using storage::InboxEntry;

void Receiving::OnDisconnect(ClientId client) {
  receivers.OnDisconnect(client);
  deliveries.OnDisconnect(client);
}

void Receiving::Advance() {
  deliveries.ExpireLeases();
  for (auto& [id, subscription] : subscriptions.all()) inbox.WakeDelayed(subscription);
  receivers.Answer();
  intake.Advance();
}

Deadline Receiving::NextDeadline() {
  Deadline due =
      Earlier(deliveries.NextDeadline(), Earlier(receivers.NextDeadline(), intake.NextDeadline()));
  for (const auto& [id, subscription] : subscriptions.all()) {
    due = Earlier(due, inbox.NextWake(subscription));
  }
  return due;
}

void Receiving::Report(api::InboxStatus& status) {
  const auto add_up = [&](const api::SubscriptionStatus& own) {
    status.set_ready(status.ready() + own.ready());
    status.set_held(status.held() + own.held());
    status.set_leased(status.leased() + own.leased());
    status.set_failed(status.failed() + own.failed());
  };
  add_up({});
  for (auto& [id, subscription] : subscriptions.all()) {
    const storage::SubscriptionRecord& record = subscription.record();
    api::SubscriptionStatus& own = *status.add_subscriptions();
    own.set_application(record.application());
    own.set_queue(record.queue());
    intake.Report(subscription, own);
    // A lease's next message is ready, and the rest are behind it.
    const Leases::Counts leased = deliveries.leases().CountsOf(id);
    own.set_leased(leased.messages);
    own.set_ready(subscription.count(InboxEntry::READY) + subscription.count(InboxEntry::DELAYED) -
                  leased.leases);
    own.set_held(subscription.count(InboxEntry::BEHIND) + subscription.count(InboxEntry::GAP) -
                 (leased.messages - leased.leases));
    own.set_failed(subscription.count(InboxEntry::FAILED));
    own.set_bytes(record.bytes());
    own.set_max_bytes(subscriptions.QuotaOf(subscription));
    own.set_consumed(record.consumed());
    own.set_duplicates(record.duplicates());
    own.set_not_deduplicated(record.without_id());
    own.set_gaps_passed(record.gaps_passed());
    own.set_skipped(record.skipped());
    ReportGaps(subscription, own);
    add_up(own);
  }
}

void Receiving::ReportGaps(Subscription& subscription, api::SubscriptionStatus& status) {
  constexpr int kMaxReported = 20;
  inbox.InOrder(subscription, InboxEntry::GAP, [&](const Entry& entry) {
    api::SubscriptionStatus::Gap& gap = *status.add_gaps();
    gap.set_message_id(AsText(entry.record.id()));
    gap.set_group(AsText(entry.record.group()));
    gap.set_waits_for(AsText(entry.record.waits_for()));
    return status.gaps_size() < kMaxReported;
  });
}

}  // namespace rr
