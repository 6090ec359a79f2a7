#include "tests/support/plain_amqp.h"

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp_tcp_socket.h>
#endif
#include <glog/logging.h>

namespace rr::testing {
namespace {

amqp_bytes_t BytesOf(const std::string& text) {
  return {text.size(), const_cast<char*>(text.data())};
}
std::string TextOf(amqp_bytes_t bytes) {
  return {static_cast<const char*>(bytes.bytes), bytes.len};
}

std::vector<amqp_table_entry_t> EntriesOf(const PlainTable& table) {
  std::vector<amqp_table_entry_t> entries;
  for (const auto& [name, value] : table) {
    if (const auto* text = std::get_if<std::string>(&value)) {
      entries.push_back({BytesOf(name), {AMQP_FIELD_KIND_UTF8, {.bytes = BytesOf(*text)}}});
    } else {
      entries.push_back({BytesOf(name), {AMQP_FIELD_KIND_I64, {.i64 = std::get<int64_t>(value)}}});
    }
  }
  return entries;
}

PlainMessage MessageOf(const amqp_message_t& message) {
  PlainMessage plain{.body = TextOf(message.body)};
  const amqp_basic_properties_t& properties = message.properties;
  if ((properties._flags & AMQP_BASIC_MESSAGE_ID_FLAG) != 0) {
    plain.id = TextOf(properties.message_id);
  }
  if ((properties._flags & AMQP_BASIC_HEADERS_FLAG) == 0) return plain;
  for (int i = 0; i < properties.headers.num_entries; ++i) {
    const auto& [name, field] = properties.headers.entries[i];
    if (field.kind == AMQP_FIELD_KIND_UTF8) plain.headers[TextOf(name)] = TextOf(field.value.bytes);
    if (field.kind == AMQP_FIELD_KIND_I32) plain.headers[TextOf(name)] = field.value.i32;
    if (field.kind == AMQP_FIELD_KIND_I64) plain.headers[TextOf(name)] = field.value.i64;
  }
  return plain;
}

}  // namespace

PlainAmqp::PlainAmqp(uint16_t port) : connection_(amqp_new_connection()) {
  CHECK_EQ(amqp_socket_open(amqp_tcp_socket_new(connection_), "127.0.0.1", port), 0);
  CHECK_EQ(amqp_login(connection_, "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN,
                      "guest", "guest")
               .reply_type,
           AMQP_RESPONSE_NORMAL);
  amqp_channel_open(connection_, kChannel);
  CheckReply();
}

PlainAmqp::~PlainAmqp() {
  amqp_connection_close(connection_, AMQP_REPLY_SUCCESS);
  amqp_destroy_connection(connection_);
}

void PlainAmqp::CheckReply() {
  const amqp_rpc_reply_t reply = amqp_get_rpc_reply(connection_);
  CHECK(reply.reply_type == AMQP_RESPONSE_NORMAL)
      << (reply.reply.id == AMQP_CHANNEL_CLOSE_METHOD
              ? TextOf(static_cast<amqp_channel_close_t*>(reply.reply.decoded)->reply_text)
              : "the connection failed");
}

void PlainAmqp::DeclareExchange(const std::string& name) {
  amqp_exchange_declare(connection_, kChannel, BytesOf(name), amqp_cstring_bytes("direct"), 0, 1, 0,
                        0, amqp_empty_table);
  CheckReply();
}

void PlainAmqp::DeclareQueue(const std::string& name, const PlainTable& arguments) {
  std::vector<amqp_table_entry_t> entries = EntriesOf(arguments);
  amqp_queue_declare(connection_, kChannel, BytesOf(name), 0, 1, 0, 0,
                     {static_cast<int>(entries.size()), entries.data()});
  CheckReply();
}

void PlainAmqp::Bind(const std::string& queue, const std::string& exchange,
                     const std::string& key) {
  amqp_queue_bind(connection_, kChannel, BytesOf(queue), BytesOf(exchange), BytesOf(key),
                  amqp_empty_table);
  CheckReply();
}

void PlainAmqp::DeleteQueue(const std::string& name) {
  amqp_queue_delete(connection_, kChannel, BytesOf(name), 0, 0);
  CheckReply();
}

void PlainAmqp::Publish(const std::string& queue, const std::vector<PlainMessage>& messages) {
  for (const PlainMessage& message : messages) {
    std::vector<amqp_table_entry_t> entries = EntriesOf(message.headers);
    const amqp_basic_properties_t properties{
        ._flags = static_cast<amqp_flags_t>(AMQP_BASIC_HEADERS_FLAG |
                                            (message.id.empty() ? 0 : AMQP_BASIC_MESSAGE_ID_FLAG)),
        .headers = {static_cast<int>(entries.size()), entries.data()},
        .message_id = BytesOf(message.id)};
    CHECK_EQ(amqp_basic_publish(connection_, kChannel, amqp_empty_bytes, BytesOf(queue), 0, 0,
                                &properties, BytesOf(message.body)),
             0);
  }
  Count(queue);
}

void PlainAmqp::Squat(const std::string& queue, uint16_t messages) {
  amqp_basic_qos(connection_, kChannel, 0, messages, 0);
  amqp_basic_consume(connection_, kChannel, BytesOf(queue), amqp_empty_bytes, 0, 0, 0,
                     amqp_empty_table);
  CheckReply();
}

uint32_t PlainAmqp::Count(const std::string& queue) {
  const amqp_queue_declare_ok_t* reply =
      amqp_queue_declare(connection_, kChannel, BytesOf(queue), 1, 0, 0, 0, amqp_empty_table);
  CheckReply();
  return reply->message_count;
}

std::vector<PlainMessage> PlainAmqp::Drain(const std::string& queue) {
  std::vector<PlainMessage> messages(Count(queue));
  if (messages.empty()) return messages;
  const amqp_bytes_t tag = amqp_cstring_bytes("drain");
  amqp_basic_qos(connection_, kChannel, 0, 1000, 0);
  amqp_basic_consume(connection_, kChannel, BytesOf(queue), tag, 0, 0, 0, amqp_empty_table);
  CheckReply();
  for (PlainMessage& message : messages) {
    amqp_maybe_release_buffers(connection_);
    amqp_envelope_t envelope;
    timeval patience{30, 0};
    CHECK_EQ(amqp_consume_message(connection_, &envelope, &patience, 0).reply_type,
             AMQP_RESPONSE_NORMAL);
    message = MessageOf(envelope.message);
    amqp_basic_ack(connection_, kChannel, envelope.delivery_tag, 0);
    amqp_destroy_envelope(&envelope);
  }
  // A new channel, so that whatever came after the count goes back to the queue.
  amqp_channel_close(connection_, kChannel, AMQP_REPLY_SUCCESS);
  amqp_frame_t unwanted;
  while (amqp_frames_enqueued(connection_) != 0) amqp_simple_wait_frame(connection_, &unwanted);
  amqp_channel_open(connection_, kChannel);
  CheckReply();
  return messages;
}

}  // namespace rr::testing
