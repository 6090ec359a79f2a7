#include "sql-compat/rows.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"
#include "sql-compat/headers_json.h"

namespace rr::sql {

void ScanOutbox(storage::Reader& reader, const Visit<Outgoing>& visit) {
  const bool any_held = reader.Scan(storage::HoldRange()).Next();
  for (auto cursor = reader.Scan(storage::OutboxRange()); cursor.Next();) {
    Outgoing row{.slot = storage::ParseOutboxKey(cursor.key()), .message = cursor.record()};
    if (any_held) {
      row.hold = reader.Get(storage::HoldKey(PlaceOf(row.slot, row.message))).value_or(row.hold);
      row.error = AsText(row.hold.error());
    }
    visit(row);
  }
}

void ScanGrouped(storage::Reader& reader, const Visit<Grouped>& visit) {
  for (auto cursor = reader.Scan(storage::ChainRange()); cursor.Next();) {
    const storage::ChainRecord head = cursor.record();
    if (reader.Get(storage::OutboxKey({head.lane(), head.serial()}))) continue;
    visit(
        {head.serial(), storage::ParseChainKey(cursor.key()), head.message_id(), head.wall_time()});
  }
  for (auto cursor = reader.Scan(storage::OutboxRange()); cursor.Next();) {
    const storage::OutboxRecord message = cursor.record();
    if (!message.has_link()) continue;
    visit({storage::ParseOutboxKey(cursor.key()).serial,
           {message.application(), message.link().group()},
           message.id(),
           message.wall_time()});
  }
}

void ScanConsumed(storage::Reader& reader, const Visit<Consumed>& visit) {
  uint64_t count = 0;
  for (auto cursor = reader.Scan(storage::ConsumeRange()); cursor.Next();) {
    storage::ConsumeRecord record = cursor.record();
    if (!storage::IsFinished(record)) continue;
    visit({++count, storage::ParseConsumeKey(cursor.key()), std::move(record)});
  }
}

void ScanConsumedAcrossQueues(storage::Reader& reader, const Visit<Consumed>& visit) {
  // Records come by application and then by queue, so only earlier queues need a look.
  std::string application;
  std::vector<std::string> queues;
  ScanConsumed(reader, [&](const Consumed& row) {
    if (row.name.application != application) {
      application = row.name.application;
      queues.clear();
    }
    if (queues.empty() || queues.back() != row.name.queue) queues.emplace_back(row.name.queue);
    const auto consumed_from = [&](const std::string& queue) {
      const auto record =
          reader.Get(storage::ConsumeKey({application, queue, row.name.producer, row.name.id}));
      return record && storage::IsFinished(*record);
    };
    if (std::none_of(queues.begin(), queues.end() - 1, consumed_from)) visit(row);
  });
}

void ScanFailed(storage::Reader& reader, const Visit<Failed>& visit) {
  for (auto cursor = reader.Scan(storage::EntryRange()); cursor.Next();) {
    const storage::InboxSlot slot = storage::ParseInboxKey(cursor.key());
    Failed row{.serial = slot.serial, .entry = cursor.record()};
    if (row.entry.state() != storage::InboxEntry::FAILED) continue;
    row.subscription =
        reader.Get(storage::SubscriptionKey(slot.subscription)).value_or(row.subscription);
    row.message = reader.Get(storage::InboxKey(slot)).value_or(row.message);
    row.body.swap(*row.message.mutable_body());
    row.name = storage::InboxName(slot, row.entry);
    row.headers = HeadersJson(row.message.properties().headers());
    row.error = AsText(row.entry.error());
    visit(row);
  }
}

void ScanState(storage::Reader& reader, const Visit<State>& visit) {
  for (auto cursor = reader.Scan(storage::StateRange()); cursor.Next();) {
    visit({storage::ParseStateKey(cursor.key()), cursor.record()});
  }
}

}  // namespace rr::sql
