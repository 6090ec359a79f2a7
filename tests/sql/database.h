// An empty database on a private MariaDB, reached through its command-line client. RR_MYSQL_BIN
// names a directory with MySQL's programs to use instead.
#pragma once

#include <string>
#include <vector>

#include "tests/support/process.h"

namespace rr::testing {

using Row = std::vector<std::string>;
using Rows = std::vector<Row>;

// Runs the built rr-sql.
Outcome RunSql(std::vector<std::string> arguments, const std::string& input = "");

// If the server cannot start, the program ends with its log.
class Database {
 public:
  Database();

  std::vector<std::string> ClientCommand() const;
  Outcome Try(const std::string& sql) const { return RunProgram(ClientCommand(), sql); }
  // Returns the batch output. A failure fails the test.
  std::string Run(const std::string& sql) const;
  // Pipes rr-sql into the client. Both must succeed.
  void Load(std::vector<std::string> arguments) const;
  // The exact bytes of each expression, or "NULL". `from` is the rest of the query.
  Rows Select(const std::vector<std::string>& expressions, const std::string& from) const;
  int Count(const std::string& from) const { return std::stoi(Select({"COUNT(*)"}, from)[0][0]); }

 private:
  std::string name_;
};

}  // namespace rr::testing
