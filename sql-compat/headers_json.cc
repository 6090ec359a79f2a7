#include "sql-compat/headers_json.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "base/text.h"

namespace rr::sql {
namespace {

using nlohmann::json;
using storage::Field;

json ToJson(const storage::Table& table);

json Base64(const std::string& bytes) { return {{"bytes", absl::Base64Escape(bytes)}}; }

json ToJson(const Field& field) {
  switch (field.kind_case()) {
    case Field::kText:
      return IsUtf8(field.text()) ? json(field.text()) : Base64(field.text());
    case Field::kBinary:
      return Base64(field.binary());
    case Field::kInteger:
      return field.integer();
    case Field::kReal:
      return field.real();
    case Field::kBoolean:
      return field.boolean();
    case Field::kTimestamp:
      return {{"timestamp", field.timestamp()}};
    case Field::kDecimal:
      return {{"digits", field.decimal().digits()}, {"scale", field.decimal().scale()}};
    case Field::kArray: {
      json items = json::array();
      for (const Field& item : field.array().items()) items.push_back(ToJson(item));
      return items;
    }
    case Field::kTable:
      return ToJson(field.table());
    case Field::KIND_NOT_SET:
      break;
  }
  return nullptr;
}

json ToJson(const storage::Table& table) {
  json object = json::object();
  for (const auto& entry : table.entries()) object[AsText(entry.name())] = ToJson(entry.value());
  return object;
}

}  // namespace

std::string HeadersJson(const storage::Table& headers) { return ToJson(headers).dump(); }

}  // namespace rr::sql
