#pragma once

#include <string>
#include <vector>

#include "sql-compat/tables.h"

namespace rr::sql {

// DDL for MySQL and MariaDB that makes whichever of the tables are missing.
std::string Schema(const std::vector<Table>& tables);

}  // namespace rr::sql
