// Values, and how they are written in SQL.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

namespace rr::sql {

// The size of a gateway's range of ids. Gateway n has the ids from n times this.
inline constexpr uint64_t kIdsPerGateway = 10'000'000'000'000;

struct Null {};
// UTF-8.
struct Text {
  std::string_view bytes;
};
struct Binary {
  std::string_view bytes;
};
// Bytes that were made for the row, such as a serialized record.
struct Encoded {
  std::string bytes;
};
struct Time {
  int64_t unix_seconds;
};
// A number within the gateway's range of ids.
struct RowId {
  uint64_t number;
};
// Written as it stands, so never users' data.
struct Expression {
  std::string_view sql;
};

using Value = std::variant<Null, uint64_t, Text, Binary, Encoded, Time, RowId, Expression>;

// Session variables, which an export sets before its first row.
inline constexpr std::string_view kGatewayId = "@rr_gateway";
inline constexpr std::string_view kFirstId = "@rr_ids";

// Writes printable ASCII with no backslash, which every sql_mode, client and terminal reads alike.
void AppendLiteral(const Value& value, std::string& sql);
std::string Literal(const Value& value);

std::string QuoteName(std::string_view name);

// A statement that ends the load with `reason`, which has no comma, unless `condition` holds.
std::string Require(std::string_view condition, std::string_view reason);

}  // namespace rr::sql
