#include "sql-compat/value.h"

#include <fmt/compile.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/time/civil_time.h"
#include "base/overloaded.h"

namespace rr::sql {
namespace {

void AppendString(std::string_view bytes, std::string_view character_set, std::string& sql) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '\\'; };
  if (!std::ranges::all_of(bytes, is_plain)) {
    sql.append(character_set).append("X'");
    sql.append(absl::BytesToHexString({bytes.data(), bytes.size()})).push_back('\'');
    return;
  }
  sql.push_back('\'');
  for (const char c : bytes) {
    if (c == '\'') sql.push_back(c);
    sql.push_back(c);
  }
  sql.push_back('\'');
}

void AppendTime(Time time, std::string& sql) {
  // The years 1000 to 9999, which are all that DATETIME has.
  const absl::CivilSecond utc =
      absl::CivilSecond(1970) +
      std::clamp<int64_t>(time.unix_seconds, -30'610'224'000, 253'402'300'799);
  sql.append(fmt::format(FMT_COMPILE("'{}-{:02}-{:02} {:02}:{:02}:{:02}'"), utc.year(), utc.month(),
                         utc.day(), utc.hour(), utc.minute(), utc.second()));
}

}  // namespace

void AppendLiteral(const Value& value, std::string& sql) {
  std::visit(Overloaded{
                 [&](Null) { sql.append("NULL"); },
                 [&](uint64_t number) { sql.append(std::to_string(number)); },
                 [&](Text text) { AppendString(text.bytes, "_utf8mb4 ", sql); },
                 [&](Binary binary) { AppendString(binary.bytes, "", sql); },
                 [&](const Encoded& encoded) { AppendString(encoded.bytes, "", sql); },
                 [&](Time time) { AppendTime(time, sql); },
                 [&](RowId id) { sql.append(kFirstId).append("+" + std::to_string(id.number)); },
                 [&](Expression expression) { sql.append(expression.sql); },
             },
             value);
}

std::string Literal(const Value& value) {
  std::string sql;
  AppendLiteral(value, sql);
  return sql;
}

std::string QuoteName(std::string_view name) {
  return "`" + absl::StrReplaceAll(std::string(name), {{"`", "``"}}) + "`";
}

// MySQL has no conditional SIGNAL outside stored programs, but it quotes a mode that it refuses.
std::string Require(std::string_view condition, std::string_view reason) {
  return fmt::format("SET sql_mode = IF({}, @@sql_mode, {});\n", condition, Literal(Text{reason}));
}

}  // namespace rr::sql
