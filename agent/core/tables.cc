#include "agent/core/tables.h"

#include <algorithm>
#include <cmath>

#include "agent/protocol/payload.h"

namespace rr {
namespace {

using storage::Field;

constexpr size_t kLengthBytes = 4;

Field StoredField(const api::Value& value) {
  Field field;
  switch (value.kind_case()) {
    case api::Value::kText:
      field.set_text(value.text());
      break;
    case api::Value::kBytes:
      field.set_binary(value.bytes());
      break;
    case api::Value::kInteger:
      field.set_integer(value.integer());
      break;
    case api::Value::kReal:
      field.set_real(value.real());
      break;
    case api::Value::kBoolean:
      field.set_boolean(value.boolean());
      break;
    case api::Value::kTimestamp:
      field.set_timestamp(value.timestamp());
      break;
    case api::Value::kDecimal:
      field.mutable_decimal()->set_scale(value.decimal().scale());
      field.mutable_decimal()->set_digits(value.decimal().digits());
      break;
    case api::Value::kArray: {
      Field::Array& array = *field.mutable_array();
      for (const api::Value& item : value.array().items()) *array.add_items() = StoredField(item);
      break;
    }
    case api::Value::kTable:
      *field.mutable_table() = StoredTable(value.table().fields());
      break;
    case api::Value::KIND_NOT_SET:
      break;
  }
  return field;
}

void FillValue(const Field& field, api::Value& value) {
  switch (field.kind_case()) {
    case Field::kText:
      return SetBytes(value, field.text());
    case Field::kBinary:
      return value.set_bytes(field.binary());
    case Field::kInteger:
      return value.set_integer(field.integer());
    case Field::kReal:
      return value.set_real(field.real());
    case Field::kBoolean:
      return value.set_boolean(field.boolean());
    case Field::kTimestamp:
      return value.set_timestamp(field.timestamp());
    case Field::kDecimal:
      value.mutable_decimal()->set_scale(field.decimal().scale());
      return value.mutable_decimal()->set_digits(field.decimal().digits());
    case Field::kArray: {
      api::Value::Array& array = *value.mutable_array();
      for (const Field& item : field.array().items()) FillValue(item, *array.add_items());
      return;
    }
    case Field::kTable:
      return FillApiTable(field.table(), *value.mutable_table()->mutable_fields());
    case Field::KIND_NOT_SET:
      return;
  }
}

size_t EncodedSize(const Field& field) {
  constexpr size_t kKindBytes = 1;
  size_t size = kKindBytes + kLengthBytes;
  switch (field.kind_case()) {
    case Field::kText:
    case Field::kBinary:
      return size + field.text().size() + field.binary().size();
    case Field::kArray:
      for (const Field& item : field.array().items()) size += EncodedSize(item);
      return size;
    case Field::kTable:
      return kKindBytes + rr::EncodedSize(field.table());
    default:
      return kKindBytes + sizeof(uint64_t);
  }
}

MaybeError CheckEntries(std::string_view what, const storage::Table& table, int depth);

MaybeError CheckField(std::string_view what, const std::string& name, const Field& field,
                      int depth) {
  if (depth > limits::kHeaderNesting) {
    return MakeError(api::Error::TOO_LARGE, "{}: {} nests deeper than the limit of {}", what, name,
                     limits::kHeaderNesting);
  }
  if (!std::isfinite(field.real())) {
    return InvalidArgument("{}: {} is not a finite number, which RabbitMQ requires", what, name);
  }
  if (field.decimal().scale() > UINT8_MAX) {
    return InvalidArgument("{}: the scale of {} is above 255", what, name);
  }
  for (const Field& item : field.array().items()) {
    RR_RETURN_IF_REFUSED(CheckField(what, name, item, depth + 1));
  }
  return CheckEntries(what, field.table(), depth + 1);
}

MaybeError CheckEntries(std::string_view what, const storage::Table& table, int depth) {
  for (const storage::Table::Entry& entry : table.entries()) {
    if (entry.name().size() > limits::kShortStringBytes) {
      return CheckLimit(fmt::format("a name in {}", what), entry.name().size(),
                        limits::kShortStringBytes);
    }
    RR_RETURN_IF_REFUSED(CheckField(what, entry.name(), entry.value(), depth));
  }
  return std::nullopt;
}

}  // namespace

storage::Table StoredTable(const ApiTable& table) {
  storage::Table stored;
  auto& entries = *stored.mutable_entries();
  for (const auto& [name, value] : table) {
    storage::Table::Entry& entry = *entries.Add();
    entry.set_name(name);
    *entry.mutable_value() = StoredField(value);
  }
  std::sort(entries.pointer_begin(), entries.pointer_end(),
            [](const auto* a, const auto* b) { return a->name() < b->name(); });
  return stored;
}

void FillApiTable(const storage::Table& stored, ApiTable& table) {
  for (const storage::Table::Entry& entry : stored.entries()) {
    const std::string name = AsText(entry.name());
    if (!table.contains(name)) FillValue(entry.value(), table[name]);
  }
}

MaybeError CheckTable(std::string_view what, const storage::Table& table, size_t max_bytes) {
  RR_RETURN_IF_REFUSED(CheckEntries(what, table, 0));
  return CheckLimit(what, EncodedSize(table), max_bytes);
}

size_t EncodedSize(const storage::Table& table) {
  size_t size = kLengthBytes;
  for (const storage::Table::Entry& entry : table.entries()) {
    size += 1 + entry.name().size() + EncodedSize(entry.value());
  }
  return size;
}

}  // namespace rr
