#include "agent/link/publisher.h"

#include <fmt/core.h>

#include <utility>

#include "agent/core/header_names.h"
#include "agent/link/epochs.h"

namespace rr {
namespace {

amqp_basic_properties_t PropertiesOf(const storage::OutboxRecord& message) {
  amqp_basic_properties_t properties{};
  const auto set = [&](amqp_flags_t flag, amqp_bytes_t& field, const std::string& text) {
    if (text.empty()) return;
    properties._flags |= flag;
    field = AmqpBytes(text);
  };
  const storage::Properties& own = message.properties();
  set(AMQP_BASIC_MESSAGE_ID_FLAG, properties.message_id, message.id());
  set(AMQP_BASIC_CONTENT_TYPE_FLAG, properties.content_type, own.content_type());
  set(AMQP_BASIC_CONTENT_ENCODING_FLAG, properties.content_encoding, own.content_encoding());
  set(AMQP_BASIC_CORRELATION_ID_FLAG, properties.correlation_id, own.correlation_id());
  set(AMQP_BASIC_REPLY_TO_FLAG, properties.reply_to, own.reply_to());
  set(AMQP_BASIC_TYPE_FLAG, properties.type, own.type());
  set(AMQP_BASIC_APP_ID_FLAG, properties.app_id, own.app_id());
  if (own.has_timestamp()) {
    properties._flags |= AMQP_BASIC_TIMESTAMP_FLAG;
    properties.timestamp = own.timestamp();
  }
  properties._flags |= AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_HEADERS_FLAG;
  properties.delivery_mode = AMQP_DELIVERY_PERSISTENT;
  return properties;
}

}  // namespace

void Publisher::Open() {
  out_.Send(kChannel, AMQP_CHANNEL_OPEN_METHOD, amqp_channel_open_t{});
  out_.Send(kChannel, AMQP_CONFIRM_SELECT_METHOD, amqp_confirm_select_t{});
}

void Publisher::Execute(const Publish& publish) {
  if (publish.epoch != epoch_) return;
  const storage::OutboxRecord& message = publish.message;
  out_.Send(kChannel, AMQP_BASIC_PUBLISH_METHOD,
            amqp_basic_publish_t{.exchange = AmqpBytes(message.exchange()),
                                 .routing_key = AmqpBytes(message.routing_key()),
                                 .mandatory = 1});
  amqp_basic_properties_t properties = PropertiesOf(message);
  properties.headers = Headers(publish);
  const std::string expiration = std::to_string(publish.expiration_ms);
  if (publish.expiration_ms > 0) {
    properties._flags |= AMQP_BASIC_EXPIRATION_FLAG;
    properties.expiration = AmqpBytes(expiration);
  }
  out_.SendContent(kChannel, properties, message.body());
}

amqp_table_t Publisher::Headers(const Publish& publish) {
  const storage::OutboxRecord& message = publish.message;
  headers_.Clear();
  headers_.Add(message.properties().headers());
  headers_.AddText(headers::kApplication, message.application());
  headers_.AddInteger(headers::kType, message.has_link() ? 1 : 0);
  if (message.has_link()) {
    const storage::ChainLink& link = message.link();
    if (!link.previous_id().empty()) headers_.AddText(headers::kPreviousId, link.previous_id());
    headers_.AddText(headers::kGroup, link.group());
    headers_.AddInteger(headers::kChain, link.chain());
    headers_.AddInteger(headers::kPosition, static_cast<int64_t>(link.position()));
    headers_.AddInteger(headers::kSettled, static_cast<int64_t>(publish.settled));
    if (!publish.lineage.empty()) headers_.AddText(headers::kLineage, publish.lineage);
  }
  return headers_.get();
}

absl::Status Publisher::OnFrame(const Frame& frame) {
  if (frame.type == AMQP_FRAME_HEADER) return OnReturnedHeader(frame);
  if (frame.type == AMQP_FRAME_BODY) return absl::OkStatus();
  switch (frame.method) {
    case AMQP_BASIC_ACK_METHOD: {
      const auto& ack = frame.As<amqp_basic_ack_t>();
      events_.emplace_back(Confirmed{ack.delivery_tag, ack.multiple != 0, /*accepted=*/true});
      break;
    }
    case AMQP_BASIC_NACK_METHOD: {
      const auto& nack = frame.As<amqp_basic_nack_t>();
      events_.emplace_back(Confirmed{nack.delivery_tag, nack.multiple != 0, /*accepted=*/false});
      break;
    }
    case AMQP_BASIC_RETURN_METHOD:
      return_reason_ = fmt::format("{} - the broker found no queue for it",
                                   View(frame.As<amqp_basic_return_t>().reply_text));
      break;
    case AMQP_CHANNEL_OPEN_OK_METHOD:
      break;
    case AMQP_CONFIRM_SELECT_OK_METHOD:
      events_.emplace_back(ChannelOpened{epoch_.emplace(NewEpoch())});
      break;
    case AMQP_CHANNEL_CLOSE_METHOD: {
      if (!std::exchange(epoch_, std::nullopt)) return Unexpected(frame);
      const auto& close = frame.As<amqp_channel_close_t>();
      events_.emplace_back(ChannelClosed{close.reply_code, std::string(View(close.reply_text))});
      out_.Send(kChannel, AMQP_CHANNEL_CLOSE_OK_METHOD, amqp_channel_close_ok_t{});
      Open();
      break;
    }
    default:
      return Unexpected(frame);
  }
  return absl::OkStatus();
}

absl::Status Publisher::OnReturnedHeader(const Frame& frame) {
  if (!return_reason_ || frame.properties == nullptr) return Unexpected(frame);
  const amqp_basic_properties_t& properties = *frame.properties;
  // Taking the confirm that follows for a delivery would lose the message.
  if ((properties._flags & AMQP_BASIC_MESSAGE_ID_FLAG) == 0) return Unexpected(frame);
  events_.emplace_back(Returned{std::string(View(properties.message_id)), *return_reason_});
  return_reason_.reset();
  return absl::OkStatus();
}

}  // namespace rr
