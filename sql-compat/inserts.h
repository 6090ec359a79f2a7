// Writes a table's rows as INSERT statements that fit a server's default packet size.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "sql-compat/tables.h"

namespace rr::sql {

// A failed write shows in ferror(out).
class Inserts {
 public:
  Inserts(const Table& table, std::FILE* out);

  void Add(const std::vector<Value>& row);
  // Writes the rows that are still waiting.
  void Flush();

 private:
  void AppendInPieces(std::string_view bytes);
  void Write(std::string_view sql);

  std::FILE* out_;
  std::string opening_;
  std::string closing_;
  std::string rows_;
  // The variables that `rows_` refers to.
  int pieces_ = 0;
};

}  // namespace rr::sql
