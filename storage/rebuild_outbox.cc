#include "storage/outbox_rules.h"
#include "storage/rebuild.h"

namespace rr::storage {
namespace {

// A group's head may be lost, or older than its newest message.
void RebuildChains(Rebuild& rebuild) {
  Batch& batch = rebuild.batch;
  uint64_t last_serial = rebuild.ledger.last_serial();
  rebuild.EachOld(ChainRange(), [&](const auto& key, const ChainRecord& head) {
    last_serial = std::max(last_serial, head.serial());
    batch.Put(key, head);
  });
  rebuild.EachOld(OutboxRange(), [&](const auto& message_key, const OutboxRecord& message) {
    const Slot slot = ParseOutboxKey(message_key.bytes);
    last_serial = std::max(last_serial, slot.serial);
    if (!message.has_link()) return;
    const auto key = ChainKey({message.application(), message.link().group()});
    ChainRecord head = batch.Get(key).value_or(ChainRecord());
    if (head.serial() >= slot.serial) return;
    head.set_chain(message.link().chain());
    head.set_line(message.link().line());
    head.set_position(message.link().position());
    head.set_message_id(message.id());
    head.set_lane(slot.lane);
    head.set_serial(slot.serial);
    head.set_stamp(message.stamp());
    head.set_wall_time(message.wall_time());
    batch.Put(key, head);
  });
  rebuild.EachNew(ChainRange(), [&](const auto& key, const ChainRecord& head) {
    rebuild.PutExpiring(ExpiryPage::CHAINS, key, head);
  });
  rebuild.EachOld(HandoverRange(), [&](const auto& key, const ChainRecord& head) {
    rebuild.PutExpiring(ExpiryPage::HANDOVERS, key, head);
  });
  rebuild.ledger.set_last_serial(FarBeyond(last_serial));
}

// A group starts a new chain only once the old one has been sent.
bool IsOfAnEndedChain(Batch& batch, const OutboxRecord& message) {
  if (!message.has_link()) return false;
  const auto head = batch.Get(ChainKey({message.application(), message.link().group()}));
  return head && head->chain() != message.link().chain();
}

void Index(Batch& batch, Slot slot, const OutboxRecord& message) {
  for (const auto& key : IndexKeys(slot, message)) batch.Put(key, PointerTo(slot));
  if (!message.replace_key().empty()) {
    const auto key = ReplaceKey({message.application(), message.replace_key()});
    if (batch.Get(key).value_or(SlotRecord()).serial() < slot.serial) {
      batch.Put(key, PointerTo(slot));
    }
  }
  const auto key = UsageKey(message.application());
  UsageRecord usage = batch.Get(key).value_or(UsageRecord());
  usage.set_bytes(usage.bytes() + message.body().size() + kMessageOverhead);
  batch.Put(key, usage);
}

void CopyMessages(Rebuild& rebuild) {
  Ledger& ledger = rebuild.ledger;
  const uint64_t unused = ledger.last_serial() + 1;
  for (auto* bounds : {ledger.mutable_lane_floors(), ledger.mutable_lane_ends()}) {
    bounds->Clear();
    bounds->Resize(kLanes, unused);
  }
  uint64_t messages = 0;
  uint64_t body_bytes = 0;
  rebuild.EachOld(OutboxRange(), [&](const auto& key, const OutboxRecord& message) {
    const Slot slot = ParseOutboxKey(key.bytes);
    if (slot.lane >= kLanes || IsOfAnEndedChain(rebuild.batch, message)) return;
    rebuild.batch.Append(slot, message);
    Index(rebuild.batch, slot, message);
    ++messages;
    body_bytes += message.body().size();
    const auto lane = static_cast<int>(slot.lane);
    ledger.set_lane_floors(lane, std::min(ledger.lane_floors(lane), slot.serial));
    ledger.set_lane_ends(lane, slot.serial + 1);

    // A group can span lanes, and then only its line keeps it in order.
    if (!message.has_link() && message.due() == 0) return;
    HoldRecord hold;
    hold.set_lane(slot.lane);
    hold.set_serial(slot.serial);
    hold.set_delayed(message.due() != 0);
    rebuild.batch.Put(HoldKey(PlaceOf(slot, message)), hold);
  });
  rebuild.NoteMissing("outbox messages", ledger.outbox().messages(), messages);
  ledger.mutable_outbox()->set_messages(messages);
  ledger.mutable_outbox()->set_body_bytes(body_bytes);
}

// The old holds say which messages have failed, and why. Obstacles are found again by trying.
void RebuildLines(Rebuild& rebuild) {
  Batch& batch = rebuild.batch;
  rebuild.Write();
  rebuild.EachOld(HoldRange(), [&](const auto& key, const HoldRecord& hold) {
    const Slot slot{hold.lane(), hold.serial()};
    const auto message = batch.Get(OutboxKey(slot));
    if (message && PlaceOf(slot, *message) == ParseHoldKey(key.bytes)) batch.Put(key, hold);
  });
  OutboxCounts& counts = *rebuild.ledger.mutable_outbox();
  counts.clear_held();
  counts.clear_failed();
  counts.clear_delayed();
  rebuild.EachNew(HoldRange(), [&](const auto& key, const HoldRecord& hold) {
    CountHold(hold, +1, counts);
    const Place place = ParseHoldKey(key.bytes);
    LineRecord line = batch.Get(LineKey(place.line)).value_or(LineRecord());
    if (line.count() == 0) {
      line.set_first_position(place.position);
      if (!hold.failed() && !hold.delayed()) {
        batch.Put(TicketKey(*line.mutable_obstacle(), place.line), Obstacle());
      }
    }
    line.set_count(line.count() + 1);
    batch.Put(LineKey(place.line), line);
  });
}

}  // namespace

void RebuildOutbox(Rebuild& rebuild) {
  RebuildChains(rebuild);
  CopyMessages(rebuild);
  RebuildLines(rebuild);
}

}  // namespace rr::storage
