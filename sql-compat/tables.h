// The one description of the tables. The DDL and the rows are both made from it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "sql-compat/value.h"
#include "storage/reader.h"

namespace rr::sql {

enum class Layout : uint8_t { kProducer, kTask };

struct TableOptions {
  Layout layout = Layout::kProducer;
  // Keeps to the columns of the Java library's tables.
  bool original_columns = false;
  // A table with an empty name is left out.
  struct Names {
    std::string producer, sequence, task, consume_record, consume_fail_record, state;
  } names;
  // Settings of the agent, which its store does not hold.
  std::string virtual_host;
  uint32_t max_attempts = 0;
};

// The type of a column of RowIds in which the server numbers other writers' rows.
inline constexpr std::string_view kAutoId = "BIGINT UNSIGNED NOT NULL AUTO_INCREMENT";

struct Column {
  std::string_view name;
  std::string_view type;
  std::string_view comment;
};

struct Index {
  // Such as "PRIMARY KEY" or "KEY `name`".
  std::string_view kind;
  // Those that the table lacks are passed over.
  std::vector<std::string_view> columns;
};

using RowSink = std::function<void(const std::vector<Value>&)>;

struct Table {
  std::string name;
  std::string_view comment;
  std::vector<Index> indexes;
  // The condition for the rows of the gateway that is being loaded.
  std::string own_rows;
  std::vector<Column> columns;
  // Yields each row's values, in the order of `columns`.
  std::function<void(storage::Reader&, const RowSink&)> scan;
};

// The tables that hold a store's records. `options` must outlive them.
std::vector<Table> StoreTables(const TableOptions& options);

}  // namespace rr::sql
