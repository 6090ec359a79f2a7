#include "sql-compat/schema.h"

#include <fmt/format.h>

#include <algorithm>

namespace rr::sql {
namespace {

// The default collations take ids that differ in case or in trailing spaces for one. The two
// servers name the exact one differently, and each passes over the other's comment.
constexpr std::string_view kTableOptions =
    "ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4\n"
    "  /*M!100202 COLLATE=utf8mb4_nopad_bin */ /*!80017 COLLATE=utf8mb4_0900_bin */";

// Past the ids of 900,000 gateways, and within a Java long.
constexpr uint64_t kFirstFreeId = 900'000 * kIdsPerGateway;

std::string CreateTable(const Table& table) {
  std::vector<std::string> lines;
  lines.reserve(table.columns.size() + table.indexes.size());
  for (const Column& column : table.columns) {
    lines.push_back(fmt::format("{} {} COMMENT {}", QuoteName(column.name), column.type,
                                Literal(Text{column.comment})));
  }
  for (const Index& index : table.indexes) {
    std::vector<std::string> names;
    for (const std::string_view name : index.columns) {
      if (std::ranges::count(table.columns, name, &Column::name) > 0) {
        names.push_back(QuoteName(name));
      }
    }
    if (!names.empty()) lines.push_back(fmt::format("{} ({})", index.kind, fmt::join(names, ", ")));
  }
  return fmt::format("\nCREATE TABLE IF NOT EXISTS {} (\n  {}\n) {}\n  COMMENT={};\n",
                     QuoteName(table.name), fmt::join(lines, ",\n  "), kTableOptions,
                     Literal(Text{table.comment}));
}

}  // namespace

std::string Schema(const std::vector<Table>& tables) {
  std::string sql = "SET NAMES utf8mb4;\n";
  for (const Table& table : tables) {
    sql += CreateTable(table);
    // Or a row that someone else adds would fall among a gateway's ids, and be deleted with them.
    if (table.columns.front().type == kAutoId) {
      sql +=
          fmt::format("ALTER TABLE {} AUTO_INCREMENT = {};\n", QuoteName(table.name), kFirstFreeId);
    }
  }
  return sql;
}

}  // namespace rr::sql
