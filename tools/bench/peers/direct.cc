#include "tools/bench/peers/direct.h"

#include <glog/logging.h>

#include <array>

#include "agent/core/header_names.h"
#include "agent/link/wire.h"
#include "base/status.h"

namespace rr::bench {

DirectPublisher::DirectPublisher(uint16_t port, std::string queue, Headers headers)
    : PlainAmqp(port), queue_(std::move(queue)), headers_(headers) {
  CHECK(amqp_confirm_select(connection(), kChannel) != nullptr);
}

absl::Status DirectPublisher::Send(const Work& work) {
  const std::string id = fmt::format("{:024}", ++sent_);
  std::array headers = {
      amqp_table_entry_t{AmqpBytes(headers::kApplication),
                         {AMQP_FIELD_KIND_UTF8, {.bytes = AmqpBytes(queue_)}}},
      amqp_table_entry_t{AmqpBytes(headers::kType), {AMQP_FIELD_KIND_I32, {.i32 = 0}}}};
  amqp_basic_properties_t properties{
      ._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_MESSAGE_ID_FLAG,
      .headers = {headers.size(), headers.data()},
      .delivery_mode = AMQP_DELIVERY_PERSISTENT,
      .message_id = AmqpBytes(id)};
  if (headers_ == Headers::kAgents) properties._flags |= AMQP_BASIC_HEADERS_FLAG;
  CHECK_EQ(amqp_basic_publish(connection(), kChannel, amqp_empty_bytes, AmqpBytes(queue_),
                              /*mandatory=*/1, 0, &properties, AmqpBytes(work.body)),
           0);
  return absl::OkStatus();
}

// One queue confirms in order.
absl::Status DirectPublisher::AwaitReply() {
  for (++answered_; confirmed_ < answered_;) {
    amqp_maybe_release_buffers(connection());
    amqp_frame_t frame;
    CHECK_EQ(amqp_simple_wait_frame(connection(), &frame), 0);
    CHECK(frame.frame_type == AMQP_FRAME_METHOD &&
          frame.payload.method.id == AMQP_BASIC_ACK_METHOD);
    confirmed_ = static_cast<const amqp_basic_ack_t*>(frame.payload.method.decoded)->delivery_tag;
  }
  return absl::OkStatus();
}

DirectConsumer::DirectConsumer(uint16_t port, const std::string& queue) : PlainAmqp(port) {
  Squat(queue, 1024);
}

void DirectConsumer::Take() {
  amqp_maybe_release_buffers(connection());
  amqp_envelope_t envelope;
  timeval patience{60, 0};
  CHECK_EQ(amqp_consume_message(connection(), &envelope, &patience, 0).reply_type,
           AMQP_RESPONSE_NORMAL);
  if (++taken_ % 100 == 0) {
    amqp_basic_ack(connection(), kChannel, envelope.delivery_tag, /*multiple=*/1);
  }
  amqp_destroy_envelope(&envelope);
}

}  // namespace rr::bench
