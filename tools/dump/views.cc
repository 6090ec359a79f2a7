#include "tools/dump/views.h"

#include <utility>

#include "agent/core/tables.h"
#include "agent/protocol/payload.h"
#include "base/status.h"
#include "storage/inbox_keys.h"
#include "storage/salvage.h"
#include "storage/verify.h"

namespace rr::dump {
namespace {

using std::to_string;

template <class Record>
uint64_t Count(View& view, storage::Range<Record> range) {
  uint64_t count = 0;
  for (auto cursor = view.reader.Scan(std::move(range)); cursor.Next();) ++count;
  return count;
}

void CountInbox(View& view, Summary& summary) {
  using storage::InboxEntry;
  Summary::Inbox& inbox = *summary.mutable_inbox();
  const auto add_up = [&](storage::SubscriptionRecord record) {
    auto& counts = *record.mutable_counts();
    counts.Resize(InboxEntry::State_ARRAYSIZE, 0);
    inbox.set_ready(inbox.ready() + counts[InboxEntry::READY] + counts[InboxEntry::DELAYED]);
    inbox.set_held(inbox.held() + counts[InboxEntry::BEHIND] + counts[InboxEntry::GAP]);
    inbox.set_failed(inbox.failed() + counts[InboxEntry::FAILED]);
    inbox.set_bytes(inbox.bytes() + record.bytes());
  };
  add_up({});
  for (auto cursor = view.reader.Scan(storage::SubscriptionRange()); cursor.Next();) {
    add_up(cursor.record());
  }
  uint64_t finished = 0;
  for (auto cursor = view.reader.Scan(storage::ConsumeRange()); cursor.Next();) {
    finished += storage::IsFinished(cursor.record()) ? 1 : 0;
  }
  summary.set_consume_records(finished);
}

}  // namespace

OutboxRow RowOf(View& view, storage::Slot slot, storage::OutboxRecord message) {
  OutboxRow row;
  row.set_message_id(message.id());
  row.set_application(message.application());
  row.set_exchange(message.exchange());
  row.set_routing_key(message.routing_key());
  row.set_group(message.link().group());
  row.set_position(message.link().position());
  row.set_previous_id(message.link().previous_id());
  row.set_priority(slot.lane);
  row.set_time(message.wall_time());
  row.set_age_ms(view.AgeMs(message.stamp()));
  const auto remaining = [&](uint64_t stamp) {
    return std::max(storage::ToStamp(stamp) - view.now, Duration::zero()).count();
  };
  if (message.expires() != 0) row.set_ttl_ms(remaining(message.expires()));
  if (message.due() != 0) row.set_delay_ms(remaining(message.due()));
  row.set_droppable(message.droppable());
  row.set_replace_key(message.replace_key());
  FillApiProperties(message.properties(), row);
  SetBytes(*row.mutable_body(), std::move(*message.mutable_body()));

  row.set_state("pending");
  if (view.ledger.outbox().held() == 0) return row;
  if (const auto hold = view.reader.Get(storage::HoldKey(PlaceOf(slot, message)))) {
    row.set_state(hold->failed() ? "failed" : "held");
    if (hold->delayed()) row.set_state("delayed");
    row.set_attempts(hold->attempts());
    row.set_error(AsText(hold->error()));
  }
  return row;
}

absl::Status ShowSummary(View& view) {
  const storage::OutboxCounts& counts = view.ledger.outbox();
  Summary summary;
  summary.set_format(storage::kFormatVersion);
  summary.set_last_version(view.ledger.last_version());
  Summary::Outbox& outbox = *summary.mutable_outbox();
  outbox.set_pending(counts.messages() - counts.failed());
  outbox.set_held(counts.held() - counts.failed() - counts.delayed());
  outbox.set_failed(counts.failed());
  outbox.set_body_bytes(counts.body_bytes());
  outbox.set_confirmed(counts.confirmed());
  summary.set_keys(Count(view, storage::StateRange()));
  summary.set_groups(Count(view, storage::ChainRange()));
  summary.set_idempotency_keys(Count(view, storage::IdempotencyRange()));
  CountInbox(view, summary);
  RR_RETURN_IF_ERROR(view.reader.status());

  Printer& out = view.printer;
  if (out.json()) {
    out.Json(summary);
    return absl::OkStatus();
  }
  out.Line({"Format", to_string(summary.format())});
  out.Line({"Commits", to_string(summary.last_version())});
  out.Line(
      {"Outbox", fmt::format("{} pending ({} of them held), {} failed, {}", outbox.pending(),
                             outbox.held(), outbox.failed(), FormatSize(outbox.body_bytes()))});
  out.Line({"Confirmed", to_string(outbox.confirmed())});
  const Summary::Inbox& inbox = summary.inbox();
  out.Line({"Inbox", fmt::format("{} ready, {} held, {} failed, {}", inbox.ready(), inbox.held(),
                                 inbox.failed(), FormatSize(inbox.bytes()))});
  out.Line({"Consume records", to_string(summary.consume_records())});
  out.Line({"Keys", to_string(summary.keys())});
  out.Line({"Groups", to_string(summary.groups())});
  out.Line({"Idempotency keys", to_string(summary.idempotency_keys())});
  return absl::OkStatus();
}

absl::Status ShowOutbox(View& view) {
  view.printer.Heading(
      {"ID", "APPLICATION", "STATE", "EXCHANGE", "ROUTING KEY", "GROUP", "AGE", "SIZE", "ERROR"});
  for (uint32_t lane = storage::kLanes; lane-- > 0;) {
    for (auto cursor = view.reader.Scan(storage::OutboxRange({lane, 0})); cursor.Next();) {
      const OutboxRow row = RowOf(view, storage::ParseOutboxKey(cursor.key()), cursor.record());
      view.Show(row, [&] {
        return Cells{row.message_id(),  row.application(),
                     row.state(),       row.exchange(),
                     row.routing_key(), row.group(),
                     Age(row.age_ms()), FormatSize(Bytes(row.body()).size()),
                     row.error()};
      });
    }
  }
  return absl::OkStatus();
}

absl::Status ShowSequences(View& view) {
  view.printer.Heading({"APPLICATION", "GROUP", "POSITION", "NEWEST MESSAGE", "AGE"});
  for (auto cursor = view.reader.Scan(storage::ChainRange()); cursor.Next();) {
    const storage::ScopedName name = storage::ParseChainKey(cursor.key());
    const storage::ChainRecord head = cursor.record();
    SequenceRow row;
    row.set_application(AsText(name.application));
    row.set_group(AsText(name.name));
    row.set_chain(head.chain());
    row.set_position(head.position());
    row.set_message_id(head.message_id());
    row.set_time(head.wall_time());
    row.set_age_ms(view.AgeMs(head.stamp()));
    view.Show(row, [&] {
      return Cells{row.application(), row.group(), to_string(row.position()), row.message_id(),
                   Age(row.age_ms())};
    });
  }
  return absl::OkStatus();
}

absl::Status ShowState(View& view) {
  view.printer.Heading({"APPLICATION", "KEY", "VERSION", "VALUE"});
  for (auto cursor = view.reader.Scan(storage::StateRange()); cursor.Next();) {
    const storage::ScopedName name = storage::ParseStateKey(cursor.key());
    storage::StateRecord record = cursor.record();
    StateRow row;
    row.set_application(AsText(name.application));
    row.set_key(AsText(name.name));
    row.set_version(record.version());
    SetBytes(*row.mutable_value(), std::move(*record.mutable_value()));
    view.Show(row, [&] {
      return Cells{row.application(), row.key(), to_string(row.version()),
                   Preview(Bytes(row.value()))};
    });
  }
  return absl::OkStatus();
}

void ShowFault(const std::string& fault, Printer& printer) {
  VerifyRow row;
  row.set_fault(AsText(fault));
  printer.Row(row, [&] { return Cells{fault}; });
}

absl::Status ShowFaults(const std::string& dir, Printer& printer) {
  const auto store = storage::Store::OpenSnapshot(dir);
  if (!store.ok() && !absl::IsDataLoss(store.status())) return store.status();
  uint64_t faults = 0;
  const auto report = [&](const std::string& fault) {
    ++faults;
    ShowFault(fault, printer);
  };
  const auto files = storage::FindDamagedFiles(dir);
  if (!files.ok() && !absl::IsDataLoss(files.status())) return files.status();
  if (files.ok()) std::ranges::for_each(*files, report);
  if (!store.ok() && faults == 0) report(std::string(Reason(store.status())));
  const uint64_t records = store.ok() ? storage::Verify(*store, report) : 0;
  VerifyRow verdict;
  verdict.set_ok(faults == 0);
  verdict.set_records(records);
  verdict.set_faults(faults);
  printer.Row(verdict, [&] {
    return Cells{fmt::format("{}: {} records, {} faults", faults == 0 ? "sound" : "damaged",
                             records, faults)};
  });
  return faults == 0 ? absl::OkStatus() : Failure("the store is damaged");
}

}  // namespace rr::dump
