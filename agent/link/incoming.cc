#include "agent/link/incoming.h"

#include <fmt/core.h>

#include <span>

#include "agent/protocol/limits.h"

namespace rr {
namespace {

// Both return false for what nests too deep to store.
bool ReadTable(const amqp_table_t& table, int depth, storage::Table& stored);

bool ReadField(const amqp_field_value_t& field, int depth, storage::Field& stored) {
  const auto& value = field.value;
  // clang-format off
  switch (field.kind) {
    case AMQP_FIELD_KIND_BOOLEAN: stored.set_boolean(value.boolean != 0); break;
    case AMQP_FIELD_KIND_I8: stored.set_integer(value.i8); break;
    case AMQP_FIELD_KIND_U8: stored.set_integer(value.u8); break;
    case AMQP_FIELD_KIND_I16: stored.set_integer(value.i16); break;
    case AMQP_FIELD_KIND_U16: stored.set_integer(value.u16); break;
    case AMQP_FIELD_KIND_I32: stored.set_integer(value.i32); break;
    case AMQP_FIELD_KIND_U32: stored.set_integer(value.u32); break;
    // RabbitMQ takes both for signed.
    case AMQP_FIELD_KIND_I64:
    case AMQP_FIELD_KIND_U64: stored.set_integer(value.i64); break;
    case AMQP_FIELD_KIND_F32: stored.set_real(value.f32); break;
    case AMQP_FIELD_KIND_F64: stored.set_real(value.f64); break;
    case AMQP_FIELD_KIND_TIMESTAMP: stored.set_timestamp(value.u64); break;
    case AMQP_FIELD_KIND_UTF8: *stored.mutable_text() = View(value.bytes); break;
    case AMQP_FIELD_KIND_BYTES: *stored.mutable_binary() = View(value.bytes); break;
    // clang-format on
    case AMQP_FIELD_KIND_DECIMAL:
      stored.mutable_decimal()->set_scale(value.decimal.decimals);
      stored.mutable_decimal()->set_digits(value.decimal.value);
      break;
    case AMQP_FIELD_KIND_TABLE:
      return ReadTable(value.table, depth + 1, *stored.mutable_table());
    case AMQP_FIELD_KIND_ARRAY: {
      storage::Field::Array& array = *stored.mutable_array();
      for (const amqp_field_value_t& item :
           std::span(value.array.entries, value.array.num_entries)) {
        if (depth == limits::kHeaderNesting || !ReadField(item, depth + 1, *array.add_items())) {
          return false;
        }
      }
      break;
    }
    default:
      break;
  }
  return true;
}

bool ReadTable(const amqp_table_t& table, int depth, storage::Table& stored) {
  for (const amqp_table_entry_t& entry : std::span(table.entries, table.num_entries)) {
    storage::Table::Entry& copy = *stored.add_entries();
    *copy.mutable_name() = View(entry.key);
    if (depth > limits::kHeaderNesting || !ReadField(entry.value, depth, *copy.mutable_value())) {
      return false;
    }
  }
  return true;
}

bool ReadProperties(const amqp_basic_properties_t& from, storage::InboxRecord& message) {
  using storage::Properties;
  Properties& to = *message.mutable_properties();
  const auto has = [&](amqp_flags_t flag) { return (from._flags & flag) != 0; };
  const auto copy = [&](amqp_flags_t flag, amqp_bytes_t text, std::string* (Properties::*field)()) {
    if (has(flag)) *(to.*field)() = View(text);
  };
  if (has(AMQP_BASIC_MESSAGE_ID_FLAG)) *message.mutable_message_id() = View(from.message_id);
  copy(AMQP_BASIC_CONTENT_TYPE_FLAG, from.content_type, &Properties::mutable_content_type);
  copy(AMQP_BASIC_CONTENT_ENCODING_FLAG, from.content_encoding,
       &Properties::mutable_content_encoding);
  copy(AMQP_BASIC_CORRELATION_ID_FLAG, from.correlation_id, &Properties::mutable_correlation_id);
  copy(AMQP_BASIC_REPLY_TO_FLAG, from.reply_to, &Properties::mutable_reply_to);
  copy(AMQP_BASIC_TYPE_FLAG, from.type, &Properties::mutable_type);
  copy(AMQP_BASIC_APP_ID_FLAG, from.app_id, &Properties::mutable_app_id);
  copy(AMQP_BASIC_USER_ID_FLAG, from.user_id, &Properties::mutable_user_id);
  copy(AMQP_BASIC_EXPIRATION_FLAG, from.expiration, &Properties::mutable_expiration);
  if (has(AMQP_BASIC_TIMESTAMP_FLAG)) to.set_timestamp(from.timestamp);
  if (has(AMQP_BASIC_PRIORITY_FLAG)) to.set_priority(from.priority);
  return !has(AMQP_BASIC_HEADERS_FLAG) || ReadTable(from.headers, 0, *to.mutable_headers());
}

}  // namespace

std::string ReadContentHeader(const Frame& frame, storage::InboxRecord& message) {
  std::string fault;
  if (frame.properties == nullptr || !ReadProperties(*frame.properties, message)) {
    message.mutable_properties()->clear_headers();
    *message.mutable_raw_properties() = frame.bytes;
    fault = "its headers cannot be decoded, or nest too deep";
  }
  message.set_body_lost(frame.body_size > limits::kKeptBodyBytes);
  if (!message.body_lost()) message.mutable_body()->reserve(frame.body_size);
  if (frame.body_size <= limits::kPayloadBytes) return fault;
  return fmt::format("its body has {} bytes; the limit is {}{}", frame.body_size,
                     limits::kPayloadBytes,
                     message.body_lost() ? ". It was rejected, and the body was not kept" : "");
}

}  // namespace rr
