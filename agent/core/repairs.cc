#include "agent/core/repairs.h"

#include <charconv>
#include <utility>

#include "storage/message_id.h"

namespace rr {
namespace {

using storage::InboxEntry;

constexpr int kRecordsPerRequest = 2000;
constexpr size_t kBytesPerRequest = 8 * kMiB;

// Where a search goes on: a line and a position, or a subscription and a serial.
struct Bookmark {
  uint64_t major = 0;
  uint64_t minor = 0;

  static Bookmark Parse(const std::string& text) {
    Bookmark bookmark{.minor = SerialOf(text)};
    std::from_chars(text.data(), text.data() + text.size(), bookmark.major);
    return bookmark;
  }
  std::string ToString() const { return fmt::format("{}-{}", major, minor); }
};

bool Matches(const api::Selection& selection, const std::string& application, const std::string& id,
             const std::string& group) {
  const auto allows = [](const std::string& wanted, const std::string& actual) {
    return wanted.empty() || wanted == AsText(actual);
  };
  return allows(selection.application(), application) && allows(selection.message_id(), id) &&
         allows(selection.group(), group);
}

class OutboxRepair {
 public:
  OutboxRepair(Repair repair, const api::Selection& selection, Turn& turn, Relay& relay,
               api::SelectionReply& reply)
      : repair_(repair), selection_(selection), turn_(turn), relay_(relay), reply_(reply) {}

  void Run() {
    if (selection_.message_id().empty()) return SearchHolds();
    for (uint32_t lane = 0; lane < storage::kLanes; ++lane) {
      Consider({lane, SerialOf(selection_.message_id())});
    }
  }

 private:
  void SearchHolds() {
    const Bookmark start = Bookmark::Parse(selection_.after());
    auto range = storage::HoldRange();
    range.begin = storage::HoldKey({storage::LineId{start.major}, start.minor}).bytes;
    auto holds = turn_.batch.Scan(std::move(range));
    for (int seen = 0; holds.Next(); ++seen) {
      if (seen == kRecordsPerRequest || bytes_read_ >= kBytesPerRequest) {
        const storage::Place place = storage::ParseHoldKey(holds.key());
        return reply_.set_next(
            Bookmark{static_cast<uint64_t>(place.line), place.position}.ToString());
      }
      const storage::HoldRecord hold = holds.record();
      if (hold.failed()) Consider({hold.lane(), hold.serial()});
    }
  }

  void Consider(storage::Slot slot) {
    const std::optional<Queued> queued = relay_.Load(slot);
    if (!queued) return;
    const storage::OutboxRecord& message = queued->message;
    bytes_read_ += message.body().size();
    if (!Matches(selection_, message.application(), message.id(), message.link().group())) return;
    if (repair_ == Repair::kRetry ? !relay_.HasFailed(*queued) : relay_.IsInFlight(*queued)) return;
    reply_.add_message_ids(message.id());
    if (selection_.dry_run()) return;
    if (repair_ == Repair::kRetry) return relay_.Retry(*queued);
    relay_.GiveUp(*queued, Fate::kSkipped);
  }

  const Repair repair_;
  const api::Selection& selection_;
  Turn& turn_;
  Relay& relay_;
  api::SelectionReply& reply_;
  size_t bytes_read_ = 0;
};

bool Suits(Repair repair, const api::Selection& selection, const Entry& entry,
           Receiving& receiving) {
  if (repair == Repair::kRelease) {
    // Going ahead of a predecessor that is there takes naming the message.
    return entry.state() == InboxEntry::GAP ||
           (entry.state() == InboxEntry::BEHIND && !selection.message_id().empty() &&
            !receiving.deliveries.leases().Covers(entry.serial));
  }
  if (entry.state() != InboxEntry::FAILED) return false;
  if (repair == Repair::kSkip || !entry.record.set_aside()) return true;
  const auto message = receiving.turn.batch.Get(storage::InboxKey(entry.slot()));
  return message && !message->body_lost();
}

void Apply(Repair repair, Entry& entry, Receiving& receiving) {
  receiving.turn.must_sync = true;
  if (repair == Repair::kRelease) return receiving.sequencer.Release(entry);
  if (repair == Repair::kSkip) return receiving.inbox.Finish(entry, /*skipped=*/true);
  entry.record.clear_attempts();
  entry.record.clear_set_aside();
  receiving.inbox.MakeReady(entry);
}

void RepairInbox(Repair repair, const api::Selection& selection, Receiving& receiving,
                 api::SelectionReply& reply) {
  const Bookmark start = Bookmark::Parse(selection.after());
  auto entries = receiving.turn.batch.Scan(
      storage::EntryRange({storage::SubscriptionId{start.major}, start.minor}));
  for (int seen = 0; entries.Next(); ++seen) {
    const storage::InboxSlot slot = storage::ParseInboxKey(entries.key());
    if (seen == kRecordsPerRequest) {
      return reply.set_next(
          Bookmark{static_cast<uint64_t>(slot.subscription), slot.serial}.ToString());
    }
    Entry entry{receiving.subscriptions.Find(slot.subscription), slot.serial, entries.record()};
    if (entry.subscription == nullptr) continue;
    const storage::SubscriptionRecord& subscription = entry.subscription->record();
    const std::string id = storage::InboxName(slot, entry.record);
    if ((selection.queue().empty() || selection.queue() == subscription.queue()) &&
        Matches(selection, subscription.application(), id, entry.record.group()) &&
        Suits(repair, selection, entry, receiving)) {
      reply.add_message_ids(AsText(id));
      if (!selection.dry_run()) Apply(repair, entry, receiving);
    }
  }
}

}  // namespace

MaybeError MakeRepair(Repair repair, const api::Selection& selection, Relay& relay,
                      Receiving& receiving, api::SelectionReply& reply) {
  if (selection.message_id().empty() && selection.group().empty() && !selection.all()) {
    return InvalidArgument("give message_id, group or all");
  }
  if (selection.box() == api::Selection::INBOX) {
    RepairInbox(repair, selection, receiving, reply);
    return std::nullopt;
  }
  if (selection.box() != api::Selection::OUTBOX) {
    return InvalidArgument("box must be OUTBOX or INBOX");
  }
  if (repair == Repair::kRelease || !selection.queue().empty()) {
    return InvalidArgument("release and queue are for the INBOX");
  }
  OutboxRepair(repair, selection, receiving.turn, relay, reply).Run();
  return std::nullopt;
}

}  // namespace rr
