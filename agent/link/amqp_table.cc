#include "agent/link/amqp_table.h"

#include <utility>

namespace rr {
namespace {

// 32 bits where they suffice: that saves bytes, and some clients read 64 as unsigned.
amqp_field_value_t Integer(int64_t value) {
  if (!std::in_range<int32_t>(value)) return {AMQP_FIELD_KIND_I64, {.i64 = value}};
  return {AMQP_FIELD_KIND_I32, {.i32 = static_cast<int32_t>(value)}};
}

}  // namespace

void AmqpTable::Add(const storage::Table& table) {
  for (const storage::Table::Entry& entry : table.entries()) {
    Add(entry.name(), Convert(entry.value()));
  }
}

void AmqpTable::AddText(std::string_view name, std::string_view text) {
  Add(name, {AMQP_FIELD_KIND_UTF8, {.bytes = AmqpBytes(text)}});
}

void AmqpTable::AddInteger(std::string_view name, int64_t value) { Add(name, Integer(value)); }

void AmqpTable::AddFlag(std::string_view name) {
  Add(name, {AMQP_FIELD_KIND_BOOLEAN, {.boolean = 1}});
}

void AmqpTable::AddTable(std::string_view name, amqp_table_t table) {
  Add(name, {AMQP_FIELD_KIND_TABLE, {.table = table}});
}

void AmqpTable::Clear() {
  entries_.clear();
  arrays_.clear();
  tables_.clear();
}

amqp_field_value_t AmqpTable::Convert(const storage::Field& field) {
  using storage::Field;
  switch (field.kind_case()) {
    case Field::kText:
      return {AMQP_FIELD_KIND_UTF8, {.bytes = AmqpBytes(field.text())}};
    case Field::kBinary:
      return {AMQP_FIELD_KIND_BYTES, {.bytes = AmqpBytes(field.binary())}};
    case Field::kInteger:
      return Integer(field.integer());
    case Field::kReal:
      return {AMQP_FIELD_KIND_F64, {.f64 = field.real()}};
    case Field::kBoolean:
      return {AMQP_FIELD_KIND_BOOLEAN, {.boolean = field.boolean() ? 1 : 0}};
    case Field::kTimestamp:
      return {AMQP_FIELD_KIND_TIMESTAMP, {.u64 = field.timestamp()}};
    case Field::kDecimal:
      return {
          AMQP_FIELD_KIND_DECIMAL,
          {.decimal = {static_cast<uint8_t>(field.decimal().scale()), field.decimal().digits()}}};
    case Field::kArray: {
      std::vector<amqp_field_value_t>& items = arrays_.emplace_front();
      for (const Field& item : field.array().items()) items.push_back(Convert(item));
      return {AMQP_FIELD_KIND_ARRAY, {.array = {static_cast<int>(items.size()), items.data()}}};
    }
    case Field::kTable:
      return {AMQP_FIELD_KIND_TABLE, {.table = tables_.emplace_front(field.table()).get()}};
    case Field::KIND_NOT_SET:
      break;
  }
  return {AMQP_FIELD_KIND_VOID, {}};
}

}  // namespace rr
