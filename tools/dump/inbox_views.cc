#include <map>
#include <utility>

#include "agent/core/tables.h"
#include "agent/protocol/payload.h"
#include "storage/inbox_keys.h"
#include "tools/dump/views.h"

namespace rr::dump {
namespace {

using storage::InboxEntry;

const char* StateOf(const InboxEntry& entry) {
  if (entry.state() == InboxEntry::FAILED) return "failed";
  return entry.waits_for().empty() ? "ready" : "held";
}

}  // namespace

InboxRow RowOf(View& view, const storage::SubscriptionRecord& subscription, storage::InboxSlot slot,
               const InboxEntry& entry) {
  storage::InboxRecord message =
      view.reader.Get(storage::InboxKey(slot)).value_or(storage::InboxRecord());
  InboxRow row;
  row.set_message_id(AsText(storage::InboxName(slot, entry)));
  row.set_application(subscription.application());
  row.set_queue(subscription.queue());
  row.set_state(StateOf(entry));
  row.set_producer(AsText(entry.producer()));
  row.set_group(AsText(entry.group()));
  row.set_waits_for(AsText(entry.waits_for()));
  row.set_predecessor_missing(entry.state() == InboxEntry::GAP);
  row.set_gap(entry.gap());
  row.set_late(entry.late());
  row.set_attempts(entry.attempts());
  row.set_error(AsText(entry.error()));
  row.set_time(message.wall_time());
  row.set_age_ms(view.AgeMs(message.stamp()));
  row.set_exchange(AsText(message.exchange()));
  row.set_routing_key(AsText(message.routing_key()));
  row.set_raw_properties(message.raw_properties());
  FillApiProperties(message.properties(), row);
  SetBytes(*row.mutable_body(), std::move(*message.mutable_body()));
  return row;
}

ConsumedRow RowOf(View& view, const storage::ConsumeName& name,
                  const storage::ConsumeRecord& record) {
  ConsumedRow row;
  row.set_message_id(AsText(name.id));
  row.set_application(AsText(name.application));
  row.set_queue(AsText(name.queue));
  row.set_producer(AsText(name.producer));
  row.set_skipped(record.state() == storage::ConsumeRecord::SKIPPED);
  row.set_state(row.skipped() ? "skipped" : "consumed");
  row.set_time(record.wall_time());
  row.set_age_ms(view.AgeMs(record.stamp()));
  return row;
}

absl::Status ShowInbox(View& view) {
  std::map<storage::SubscriptionId, storage::SubscriptionRecord> subscriptions;
  for (auto cursor = view.reader.Scan(storage::SubscriptionRange()); cursor.Next();) {
    subscriptions[storage::ParseSubscriptionKey(cursor.key())] = cursor.record();
  }
  view.printer.Heading({"ID", "APPLICATION", "QUEUE", "STATE", "PRODUCER", "GROUP", "WAITS FOR",
                        "ATTEMPTS", "AGE", "ERROR"});
  for (auto cursor = view.reader.Scan(storage::EntryRange()); cursor.Next();) {
    const storage::InboxSlot slot = storage::ParseInboxKey(cursor.key());
    const InboxRow row = RowOf(view, subscriptions[slot.subscription], slot, cursor.record());
    view.Show(row, [&] {
      return Cells{row.message_id(),
                   row.application(),
                   row.queue(),
                   row.state(),
                   row.producer(),
                   row.group(),
                   row.waits_for() + (row.predecessor_missing() ? " (missing)" : ""),
                   std::to_string(row.attempts()),
                   Age(row.age_ms()),
                   Preview(row.error())};
    });
  }
  return absl::OkStatus();
}

absl::Status ShowConsumed(View& view) {
  view.printer.Heading({"ID", "APPLICATION", "QUEUE", "PRODUCER", "STATE", "AGE"});
  for (auto cursor = view.reader.Scan(storage::ConsumeRange()); cursor.Next();) {
    const storage::ConsumeRecord record = cursor.record();
    if (!storage::IsFinished(record)) continue;
    const ConsumedRow row = RowOf(view, storage::ParseConsumeKey(cursor.key()), record);
    view.Show(row, [&] {
      return Cells{row.message_id(), row.application(), row.queue(),
                   row.producer(),   row.state(),       Age(row.age_ms())};
    });
  }
  return absl::OkStatus();
}

}  // namespace rr::dump
