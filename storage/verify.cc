#include "storage/verify.h"

#include "base/status.h"
#include "storage/reader.h"

namespace rr::storage {
namespace {

uint64_t Value(LineId line) { return static_cast<uint64_t>(line); }

class Verifier {
 public:
  Verifier(const Store& store, const std::function<void(const std::string&)>& report)
      : reader_(store), report_(report), ledger_(reader_.Get(LedgerKey()).value_or(Ledger())) {}

  uint64_t Run() {
    reader_.Get(TopologyKey());
    Each(StateRange(), &Verifier::CheckState);
    Each(OutboxRange(), &Verifier::CheckMessage);
    Each(ChainRange(), &Verifier::CheckChain);
    Each(HoldRange(), &Verifier::CheckHold);
    Each(LineRange(), &Verifier::CheckLine);
    Each(TicketRange(), &Verifier::CheckTicket);
    Each(IdempotencyRange(), &Verifier::CheckIdempotency);
    CheckCount("outbox messages", ledger_.outbox().messages(), outbox_.messages());
    CheckCount("outbox body bytes", ledger_.outbox().body_bytes(), outbox_.body_bytes());
    CheckCount("held outbox messages", ledger_.outbox().held(), outbox_.held());
    CheckCount("failed outbox messages", ledger_.outbox().failed(), outbox_.failed());
    if (!reader_.status().ok()) report_(std::string(Reason(reader_.status())));
    return records_;
  }

 private:
  template <class Record>
  void Each(Range<Record> range, void (Verifier::*check)(std::string_view, const Record&)) {
    for (auto cursor = reader_.Scan(std::move(range)); cursor.Next(); ++records_) {
      (this->*check)(cursor.key(), cursor.record());
    }
  }

  // Once a read has failed, every rule would fail with it.
  template <class... Args>
  void Expect(bool holds, fmt::format_string<Args...> fault, Args&&... args) {
    if (!holds && reader_.status().ok()) report_(fmt::format(fault, std::forward<Args>(args)...));
  }

  void CheckCount(std::string_view what, uint64_t claimed, uint64_t found) {
    Expect(claimed == found, "the ledger counts {} {}, but there are {}", claimed, what, found);
  }

  void CheckState(std::string_view key, const StateRecord& state) {
    const ScopedName name = ParseStateKey(key);
    Expect(state.version() > 0 && state.version() <= ledger_.last_version(),
           "key {} of {} has version {}, which no commit had", name.name, name.application,
           state.version());
  }

  void CheckMessage(std::string_view key, const OutboxRecord& message) {
    outbox_.set_messages(outbox_.messages() + 1);
    outbox_.set_body_bytes(outbox_.body_bytes() + message.body().size());
    const Slot slot = ParseOutboxKey(key);
    const auto lane = static_cast<int>(slot.lane);
    const bool in_lane = lane < ledger_.lane_ends_size() && lane < ledger_.lane_floors_size() &&
                         slot.serial < ledger_.lane_ends(lane) &&
                         slot.serial <= ledger_.last_serial();
    Expect(in_lane, "message {} lies past the end of its lane", message.id());
    if (in_lane && slot.serial < ledger_.lane_floors(lane)) {
      Expect(reader_.Get(HoldKey(PlaceOf(slot, message))).has_value(),
             "message {} would never be sent: its lane has moved on, and it is not held",
             message.id());
    }
    if (message.has_link()) {
      const auto head = reader_.Get(ChainKey({message.application(), message.link().group()}));
      Expect(head && head->chain() == message.link().chain() &&
                 head->position() >= message.link().position(),
             "message {} is not part of its group's chain", message.id());
    }
  }

  void CheckChain(std::string_view key, const ChainRecord& head) {
    const ScopedName group = ParseChainKey(key);
    Expect(head.position() > 0 && head.serial() <= ledger_.last_serial(),
           "group {} of {} ends in a message that was never committed", group.name,
           group.application);
  }

  void CheckHold(std::string_view key, const HoldRecord& hold) {
    outbox_.set_held(outbox_.held() + 1);
    outbox_.set_failed(outbox_.failed() + (hold.failed() ? 1 : 0));
    const Place place = ParseHoldKey(key);
    const Slot slot{hold.lane(), hold.serial()};
    const auto message = reader_.Get(OutboxKey(slot));
    Expect(message && PlaceOf(slot, *message) == place, "held message {} is not in the outbox",
           hold.serial());
    const auto line = reader_.Get(LineKey(place.line));
    Expect(line && line->first_position() <= place.position, "held message {} is in no line",
           hold.serial());
  }

  void CheckLine(std::string_view key, const LineRecord& line) {
    const LineId id = ParseLine(key);
    uint64_t count = 0;
    for (auto holds = reader_.Scan(HoldRange({id, 0})); holds.Next(); ++count) {
      Expect(count > 0 || line.has_obstacle() || holds.record().failed(),
             "line {} waits for nothing", Value(id));
    }
    Expect(count == line.count() && count > 0, "line {} counts {} messages, but has {}", Value(id),
           line.count(), count);
    Expect(!line.has_obstacle() || reader_.Get(TicketKey(line.obstacle(), id)).has_value(),
           "line {} has no ticket", Value(id));
  }

  void CheckTicket(std::string_view key, const Obstacle& obstacle) {
    const LineId id = ParseLine(key);
    const auto line = reader_.Get(LineKey(id));
    Expect(line && line->has_obstacle() && ObstacleName(line->obstacle()) == ObstacleName(obstacle),
           "line {} has a stray ticket", Value(id));
  }

  void CheckIdempotency(std::string_view /*key*/, const IdempotencyRecord& record) {
    Expect(record.version() <= ledger_.last_version(),
           "an idempotency key names version {}, which no commit had", record.version());
  }

  Reader reader_;
  const std::function<void(const std::string&)>& report_;
  const Ledger ledger_;
  OutboxCounts outbox_;
  uint64_t records_ = 0;
};

}  // namespace

uint64_t Verify(const Store& store, const std::function<void(const std::string&)>& report) {
  return Verifier(store, report).Run();
}

}  // namespace rr::storage
