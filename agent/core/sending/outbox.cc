#include "agent/core/sending/outbox.h"

#include <algorithm>
#include <utility>

#include "agent/core/durations.h"
#include "agent/core/header_names.h"
#include "agent/core/names.h"
#include "agent/core/tables.h"
#include "agent/protocol/payload.h"
#include "storage/message_id.h"

namespace rr {
namespace {

MaybeError CheckHeaders(const ApiTable& headers) {
  for (const auto& [name, value] : headers) {
    if (headers::IsReserved(name)) return InvalidArgument("the header {} is the agent's", name);
    if ((name == "CC" || name == "BCC") && !value.has_array()) {
      return InvalidArgument("RabbitMQ requires the header {} to be an array", name);
    }
  }
  return CheckTable("headers", StoredTable(headers), limits::kHeaderBytes);
}

MaybeError CheckSchedule(const api::Message& message) {
  if (message.priority() >= storage::kLanes) {
    return InvalidArgument("priority is {}; it runs from 0 to 9", message.priority());
  }
  if (message.has_delay()) RR_RETURN_IF_REFUSED(CheckDuration("delay", message.delay()));
  if (message.has_ttl()) {
    // RabbitMQ's own limit is ten years, which is the longest that a duration can be.
    RR_RETURN_IF_REFUSED(CheckDuration("ttl", message.ttl(), Duration(1)));
    if (ToDuration(message.ttl()) <= ToDuration(message.delay())) {
      return InvalidArgument("the ttl would run out before the delay; both count from the commit");
    }
  }
  if (!message.group().empty() && (message.has_delay() || !message.replace_key().empty())) {
    return InvalidArgument("a message of a group takes no delay or replace_key: order wins there");
  }
  return CheckLimit("replace_key", message.replace_key().size(), limits::kKeyBytes);
}

void StoreProperties(const api::Message& message, storage::OutboxRecord& record) {
  const auto store = [&](const std::string& text, std::string* (storage::Properties::*field)()) {
    if (!text.empty()) *(record.mutable_properties()->*field)() = text;
  };
  store(message.content_type(), &storage::Properties::mutable_content_type);
  store(message.content_encoding(), &storage::Properties::mutable_content_encoding);
  store(message.correlation_id(), &storage::Properties::mutable_correlation_id);
  store(message.reply_to(), &storage::Properties::mutable_reply_to);
  store(message.type(), &storage::Properties::mutable_type);
  store(message.app_id(), &storage::Properties::mutable_app_id);
  if (message.has_timestamp()) record.mutable_properties()->set_timestamp(message.timestamp());
  if (!message.headers().empty()) {
    *record.mutable_properties()->mutable_headers() = StoredTable(message.headers());
  }
}

}  // namespace

MaybeError CheckMessage(const api::Message& message) {
  using Named = std::pair<std::string_view, std::string_view>;
  for (const auto& [name, text] :
       {Named{"exchange", message.exchange()}, Named{"routing_key", message.routing_key()},
        Named{"content_type", message.content_type()},
        Named{"content_encoding", message.content_encoding()},
        Named{"correlation_id", message.correlation_id()}, Named{"reply_to", message.reply_to()},
        Named{"type", message.type()}, Named{"app_id", message.app_id()}}) {
    RR_RETURN_IF_REFUSED(CheckShortString(name, text));
  }
  if (message.exchange().empty() && message.routing_key().empty()) {
    return InvalidArgument("a message needs an exchange, or a queue's name as its routing_key");
  }
  if (message.reply_to() == "amq.rabbitmq.reply-to") {
    return InvalidArgument("direct reply-to needs the sender's own channel; name a queue instead");
  }
  RR_RETURN_IF_REFUSED(CheckSchedule(message));
  if (!message.group().empty()) RR_RETURN_IF_REFUSED(CheckName("group", message.group()));
  if (!message.headers().empty()) RR_RETURN_IF_REFUSED(CheckHeaders(message.headers()));
  return CheckLimit("body", Bytes(message.body()).size(), limits::kPayloadBytes);
}

size_t HeaderFrameSize(const storage::OutboxRecord& message) {
  // The frame itself, six short strings, and the agent's id and headers, all at their longest.
  constexpr size_t kAllButHeaders = 2560;
  return kAllButHeaders + EncodedSize(message.properties().headers());
}

std::string Outbox::Append(const std::string& application, api::Message& message) {
  storage::Ledger& ledger = turn_.ledger;
  storage::Slot slot{message.priority(), ledger.last_serial() + 1};
  std::string id = MessageId(turn_.run, slot.serial);

  record_.Clear();
  record_.set_id(id);
  record_.set_application(application);
  record_.set_exchange(message.exchange());
  record_.set_routing_key(message.routing_key());
  record_.set_body(TakeBytes(*message.mutable_body()));
  record_.set_stamp(storage::ToStored(turn_.now));
  record_.set_wall_time(turn_.wall_time);
  record_.set_max_attempts(message.max_attempts());
  StoreProperties(message, record_);
  StoreSchedule(message);
  if (!message.group().empty()) JoinChain(message.group(), slot);
  turn_.batch.Append(slot, record_);

  const auto lane = static_cast<int>(slot.lane);
  if (ledger.lane_floors(lane) == ledger.lane_ends(lane)) ledger.set_lane_floors(lane, slot.serial);
  ledger.set_lane_ends(lane, slot.serial + 1);
  ledger.set_last_serial(slot.serial);
  catalogue_.Add(slot, record_);
  if (record_.due() != 0) relay_.Delay(slot);
  std::string().swap(*record_.mutable_body());
  return id;
}

void Outbox::StoreSchedule(const api::Message& message) {
  const auto after = [&](const google::protobuf::Duration& wait) {
    return storage::ToStored(turn_.now + ToDuration(wait));
  };
  if (message.has_ttl()) record_.set_expires(after(message.ttl()));
  if (ToDuration(message.delay()) > Duration::zero()) record_.set_due(after(message.delay()));
  record_.set_droppable(message.droppable());
  if (message.replace_key().empty()) return;

  record_.set_replace_key(message.replace_key());
  const std::optional<storage::Slot> slot =
      catalogue_.Newest({record_.application(), record_.replace_key()});
  const std::optional<Queued> old = slot ? relay_.Load(*slot) : std::nullopt;
  if (old && !relay_.IsInFlight(*old)) relay_.GiveUp(*old, Fate::kReplaced);
}

void Outbox::JoinChain(const std::string& group, storage::Slot& slot) {
  auto key = storage::ChainKey({record_.application(), group});
  storage::ChainRecord head = turn_.batch.Get(key).value_or(storage::ChainRecord());
  if (head.position() == 0) {
    head.set_chain(static_cast<int64_t>(turn_.random() >> 1));
    head.set_line(slot.serial);
  } else if (IsAnyLaneBehind(turn_.ledger, head.lane(), head.serial())) {
    // Order wins over priority. Even if the predecessor has been given up, those before it may
    // still be in a higher lane.
    slot.lane = std::min(slot.lane, head.lane());
  }
  if (head.position() > 0 && RunOf(head.message_id()) != turn_.run) TakeOver(head);

  storage::ChainLink& link = *record_.mutable_link();
  link.set_group(group);
  link.set_chain(head.chain());
  link.set_line(head.line());
  link.set_position(head.position() + 1);
  link.set_previous_id(head.message_id());

  head.set_position(link.position());
  head.set_message_id(record_.id());
  head.set_lane(slot.lane);
  head.set_serial(slot.serial);
  head.set_stamp(record_.stamp());
  head.set_wall_time(record_.wall_time());
  if (head.position() == 1) {
    retention_.List(storage::ExpiryPage::CHAINS, key.bytes, head.ByteSizeLong());
  }
  turn_.batch.Put(std::move(key), head);
}

// A run's first message names the one before it too, but a receiver may never get that.
void Outbox::TakeOver(const storage::ChainRecord& head) {
  auto key = storage::HandoverKey(storage::LineId{head.line()}, turn_.run);
  retention_.List(storage::ExpiryPage::HANDOVERS, key.bytes, head.ByteSizeLong());
  turn_.batch.Put(std::move(key), head);
}

}  // namespace rr
