#include "storage/audit.h"
#include "storage/outbox_rules.h"

namespace rr::storage {
namespace {

uint64_t Value(LineId line) { return static_cast<uint64_t>(line); }

void CheckMessage(Audit& audit, Slot slot, const OutboxRecord& message) {
  const Ledger& ledger = audit.ledger;
  const auto lane = static_cast<int>(slot.lane);
  const bool in_lane = lane < ledger.lane_ends_size() && lane < ledger.lane_floors_size() &&
                       slot.serial < ledger.lane_ends(lane) && slot.serial <= ledger.last_serial();
  audit.Expect(in_lane, "message {} lies past the end of its lane", message.id());
  if (in_lane && slot.serial < ledger.lane_floors(lane)) {
    audit.Expect(audit.reader.Get(HoldKey(PlaceOf(slot, message))).has_value(),
                 "message {} would never be sent: its lane has moved on, and it is not held",
                 message.id());
  }
  if (message.has_link()) {
    const auto head = audit.reader.Get(ChainKey({message.application(), message.link().group()}));
    audit.Expect(head && head->chain() == message.link().chain() &&
                     head->position() >= message.link().position(),
                 "message {} is not part of its group's chain", message.id());
  }
}

void CheckHold(Audit& audit, Place place, const HoldRecord& hold) {
  const Slot slot{hold.lane(), hold.serial()};
  const auto message = audit.reader.Get(OutboxKey(slot));
  audit.Expect(message && PlaceOf(slot, *message) == place, "held message {} is not in the outbox",
               hold.serial());
  audit.Expect(!hold.delayed() || !message ||
                   audit.reader.Get(TimerKey(Timer::kDelay, message->due(), slot.serial)),
               "delayed message {} has no timer", hold.serial());
  const auto line = audit.reader.Get(LineKey(place.line));
  audit.Expect(line && line->first_position() <= place.position, "held message {} is in no line",
               hold.serial());
}

void CheckLine(Audit& audit, LineId id, const LineRecord& line) {
  uint64_t count = 0;
  for (auto holds = audit.reader.Scan(HoldRange({id, 0})); holds.Next(); ++count) {
    audit.Expect(
        count > 0 || line.has_obstacle() || holds.record().failed() || holds.record().delayed(),
        "line {} waits for nothing", Value(id));
  }
  audit.Expect(count == line.count() && count > 0, "line {} counts {} messages, but has {}",
               Value(id), line.count(), count);
  audit.Expect(!line.has_obstacle() || audit.reader.Get(TicketKey(line.obstacle(), id)),
               "line {} has no ticket", Value(id));
}

void CheckIndexes(Audit& audit, const OutboxCounts& found) {
  for (const auto& range :
       {TimerRange(Timer::kExpiry), TimerRange(Timer::kDelay), ReplaceRange(), DroppableRange()}) {
    audit.Each(range, [&](std::string_view /*key*/, const SlotRecord& slot) {
      audit.Expect(audit.reader.Get(OutboxKey(SlotOf(slot))).has_value(),
                   "an index names message {}, which is not in the outbox", slot.serial());
    });
  }
  uint64_t usage = 0;
  audit.Each(UsageRange(),
             [&](std::string_view /*key*/, const UsageRecord& own) { usage += own.bytes(); });
  audit.ExpectCount("bytes of applications' messages", usage,
                    found.body_bytes() + kMessageOverhead * found.messages());
}

}  // namespace

void AuditOutbox(Audit& audit) {
  OutboxCounts found;
  audit.Each(OutboxRange(), [&](std::string_view key, const OutboxRecord& message) {
    found.set_messages(found.messages() + 1);
    found.set_body_bytes(found.body_bytes() + message.body().size());
    CheckMessage(audit, ParseOutboxKey(key), message);
  });
  audit.Each(HoldRange(), [&](std::string_view key, const HoldRecord& hold) {
    CountHold(hold, +1, found);
    CheckHold(audit, ParseHoldKey(key), hold);
  });
  const OutboxCounts& claimed = audit.ledger.outbox();
  audit.ExpectCount("outbox messages", claimed.messages(), found.messages());
  audit.ExpectCount("outbox body bytes", claimed.body_bytes(), found.body_bytes());
  audit.ExpectCount("held outbox messages", claimed.held(), found.held());
  audit.ExpectCount("failed outbox messages", claimed.failed(), found.failed());
  audit.ExpectCount("delayed outbox messages", claimed.delayed(), found.delayed());
  CheckIndexes(audit, found);

  audit.Each(ChainRange(), [&](std::string_view key, const ChainRecord& head) {
    const ScopedName group = ParseChainKey(key);
    audit.Expect(head.position() > 0 && head.serial() <= audit.ledger.last_serial(),
                 "group {} of {} ends in a message that was never committed", group.name,
                 group.application);
  });
  audit.Each(HandoverRange(), [&](std::string_view /*key*/, const ChainRecord& head) {
    audit.Expect(head.position() > 0 && head.serial() < audit.ledger.last_serial(),
                 "a run took a chain over from {}, which no message followed", head.message_id());
  });
  audit.Each(LineRange(), [&](std::string_view key, const LineRecord& line) {
    CheckLine(audit, ParseLine(key), line);
  });
  audit.Each(TicketRange(), [&](std::string_view key, const Obstacle& obstacle) {
    const auto line = audit.reader.Get(LineKey(ParseLine(key)));
    audit.Expect(
        line && line->has_obstacle() && ObstacleName(line->obstacle()) == ObstacleName(obstacle),
        "line {} has a stray ticket", Value(ParseLine(key)));
  });
}

}  // namespace rr::storage
