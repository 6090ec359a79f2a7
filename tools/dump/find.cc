// rr-dump find. An id can be in several places: the outbox, and each subscription's inbox.
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "storage/message_id.h"
#include "tools/dump/views.h"

namespace rr::dump {
namespace {

using storage::InboxEntry;

// Advice gets pasted into a shell, and names are chosen by whoever sent the message.
std::string ShellWord(const std::string& text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:";
  if (text.find_first_not_of(kPlain) == std::string::npos) return text;
  return "'" + absl::StrReplaceAll(text, {{"'", "'\\''"}}) + "'";
}

std::string RetryOrSkip(std::string_view box, const std::string& selection) {
  return fmt::format(
      "mend the cause and run `rr-ctl {0} retry {1}`, or give it up with "
      "`rr-ctl {0} skip {1}`",
      box, selection);
}

std::string AfterAttempts(uint32_t attempts, const std::string& error) {
  return fmt::format("attempt {} ended with: {}", attempts, error);
}

// The first message of the line that is held, if that is this one or one before it.
std::optional<OutboxRow> FirstHeld(View& view, storage::Place place) {
  auto holds = view.reader.Scan(storage::HoldRange({place.line, 0}));
  if (!holds.Next() || storage::ParseHoldKey(holds.key()) > place) return std::nullopt;
  const storage::HoldRecord hold = holds.record();
  const storage::Slot slot{hold.lane(), hold.serial()};
  return RowOf(view, slot,
               view.reader.Get(storage::OutboxKey(slot)).value_or(storage::OutboxRecord()));
}

void ExplainOutbox(View& view, storage::Place place, FindRow& row) {
  const OutboxRow& message = row.outbox();
  row.set_where(fmt::format(
      R"({} in the outbox for {}, from {} to exchange "{}", routing key "{}")", message.state(),
      Age(message.age_ms()), message.application(), message.exchange(), message.routing_key()));
  const std::optional<OutboxRow> first = FirstHeld(view, place);
  if (message.state() == "failed") {
    row.set_waits_for("an operator; " + AfterAttempts(message.attempts(), message.error()));
    row.set_advice(RetryOrSkip("outbox", row.message_id()));
  } else if (message.state() == "delayed") {
    row.set_waits_for(fmt::format("its delay, of which {} is left", Age(message.delay_ms())));
    row.set_advice("nothing");
  } else if (!first) {
    row.set_waits_for("its turn on the link, and the broker's confirm");
    row.set_advice("nothing, if `rr-ctl status` shows the link up and the backlog falling");
  } else if (first->message_id() != row.message_id()) {
    row.set_waits_for(fmt::format("{}, which is {} and comes before it in group {}",
                                  first->message_id(), first->state(), message.group()));
    row.set_advice(fmt::format("see `rr-dump find {}`", first->message_id()));
  } else {
    row.set_waits_for("its destination to accept it" +
                      (message.error().empty() ? "" : ": " + message.error()));
    row.set_advice(fmt::format(
        "mend the exchange, binding or permission that `rr-ctl status` names, and it goes by "
        "itself; or give it up with `rr-ctl outbox skip {}`",
        row.message_id()));
  }
}

void ExplainInbox(const InboxEntry& entry, FindRow& row) {
  const InboxRow& message = row.inbox();
  row.set_where(fmt::format("{} in the inbox for {}, from queue {} to {}", message.state(),
                            Age(message.age_ms()), message.queue(), message.application()));
  const std::string selection =
      fmt::format("--queue={} {}{}", ShellWord(message.queue()),
                  row.message_id().starts_with('-') ? "-- " : "", ShellWord(row.message_id()));
  switch (entry.state()) {
    case InboxEntry::FAILED:
      row.set_waits_for("an operator; " + (entry.set_aside()
                                               ? message.error()
                                               : AfterAttempts(entry.attempts(), message.error())));
      return row.set_advice(RetryOrSkip("inbox", selection));
    case InboxEntry::GAP:
      row.set_waits_for(message.waits_for() + ", its predecessor, which has not come");
      return row.set_advice(fmt::format(
          "look for that at its sender, or go on without it with `rr-ctl inbox release {}`",
          selection));
    case InboxEntry::BEHIND:
      row.set_waits_for(message.waits_for() + ", its predecessor, to be consumed");
      return row.set_advice(fmt::format("see `rr-dump find {}`", ShellWord(message.waits_for())));
    case InboxEntry::DELAYED:
      row.set_waits_for("its next attempt; " + AfterAttempts(entry.attempts(), message.error()));
      return row.set_advice("nothing; it is delivered again after its retry delay");
    default:
      row.set_waits_for(message.application() + " to receive and ack it");
      return row.set_advice(fmt::format("check that {} is running", message.application()));
  }
}

void ExplainRecord(View& view, const storage::ConsumeName& name,
                   const storage::ConsumeRecord& record, FindRow& row) {
  const ConsumedRow known = RowOf(view, name, record);
  if (storage::IsFinished(record)) {
    *row.mutable_consumed() = known;
    row.set_where(fmt::format("{} {} ago, from queue {} to {}", known.state(), Age(known.age_ms()),
                              known.queue(), known.application()));
    return row.set_advice("nothing; a copy of it would be dropped as a duplicate");
  }
  row.set_where(
      fmt::format("not here, but expected on queue {} for {}", known.queue(), known.application()));
  row.set_waits_for("its sender or the broker");
  row.set_advice(record.waiters().empty()
                     ? "nothing; no message waits for it any longer"
                     : "look for it at its sender; `rr-dump inbox --state=held` shows what it "
                       "holds up");
}

class Search {
 public:
  Search(View& view, const std::string& id) : view_(view), id_(id) {}

  void InOutbox() {
    for (uint32_t lane = 0; lane < storage::kLanes; ++lane) {
      const storage::Slot slot{lane, SerialOf(id_)};
      const auto message = view_.reader.Get(storage::OutboxKey(slot));
      if (!message || message->id() != id_) continue;
      Report([&](FindRow& row) {
        *row.mutable_outbox() = RowOf(view_, slot, *message);
        ExplainOutbox(view_, storage::PlaceOf(slot, *message), row);
      });
    }
  }

  void InInbox() {
    for (auto cursor = view_.reader.Scan(storage::EntryRange()); cursor.Next();) {
      const storage::InboxSlot slot = storage::ParseInboxKey(cursor.key());
      const InboxEntry entry = cursor.record();
      if (AsText(storage::InboxName(slot, entry)) != id_) continue;
      const auto subscription = view_.reader.Get(storage::SubscriptionKey(slot.subscription));
      Report([&](FindRow& row) {
        *row.mutable_inbox() =
            RowOf(view_, subscription.value_or(storage::SubscriptionRecord()), slot, entry);
        ExplainInbox(entry, row);
      });
    }
  }

  void InConsumeRecords() {
    for (auto cursor = view_.reader.Scan(storage::ConsumeRange()); cursor.Next();) {
      const storage::ConsumeName name = storage::ParseConsumeKey(cursor.key());
      if (AsText(name.id) != id_) continue;
      const storage::ConsumeRecord record = cursor.record();
      if (record.state() == storage::ConsumeRecord::IN_INBOX) continue;
      Report([&](FindRow& row) { ExplainRecord(view_, name, record, row); });
    }
  }

  bool found() const { return found_; }

 private:
  template <class Fill>
  void Report(Fill fill) {
    FindRow row;
    row.set_message_id(id_);
    fill(row);
    found_ = true;
    Printer& out = view_.printer;
    if (out.json()) return out.Json(row);
    out.Line({"Message", id_});
    out.Line({"  Where", row.where()});
    out.Line({"  Waits for", row.waits_for()});
    out.Line({"  What to do", row.advice()});
  }

  View& view_;
  const std::string& id_;
  bool found_ = false;
};

}  // namespace

absl::Status Find(View& view, const std::string& id) {
  Search search(view, id);
  search.InOutbox();
  search.InInbox();
  search.InConsumeRecords();
  RR_RETURN_IF_ERROR(view.reader.status());
  if (search.found()) return absl::OkStatus();
  return Failure(
      "{} is not in this store. If it was sent from here, the broker confirmed it, or it was "
      "skipped, expired, dropped or replaced. If it was sent to here, it has not come, or its "
      "consume record has expired",
      id);
}

}  // namespace rr::dump
