// AMQP tables (headers and arguments) between their API form and their stored form.
#pragma once

#include <string>
#include <string_view>

#include "agent/protocol/errors.h"
#include "storage/records.pb.h"

namespace rr {

using ApiTable = google::protobuf::Map<std::string, api::Value>;

// Sorted by name.
storage::Table StoredTable(const ApiTable& table);

// A name that is not UTF-8 is escaped. Of entries with one name, the first is kept.
void FillApiTable(const storage::Table& stored, ApiTable& table);

// Sets the fields of the same names in any message that has them.
template <class Message>
void FillApiProperties(const storage::Properties& stored, Message& message) {
  if (stored.ByteSizeLong() == 0) return;
  FillApiTable(stored.headers(), *message.mutable_headers());
  message.set_content_type(AsText(stored.content_type()));
  message.set_content_encoding(AsText(stored.content_encoding()));
  message.set_correlation_id(AsText(stored.correlation_id()));
  message.set_reply_to(AsText(stored.reply_to()));
  message.set_type(AsText(stored.type()));
  message.set_app_id(AsText(stored.app_id()));
  if (stored.has_timestamp()) message.set_timestamp(stored.timestamp());
}

// Refuses what AMQP cannot carry, or the broker cannot decode.
MaybeError CheckTable(std::string_view what, const storage::Table& table, size_t max_bytes);

// An upper bound on the table's size on the wire.
size_t EncodedSize(const storage::Table& table);

}  // namespace rr
