#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "sql-compat/gateway.h"
#include "sql-compat/tables.h"

namespace rr::sql {

// Writes one transaction that replaces the gateway's rows with the store's. After a failure it
// has no COMMIT, so loading it changes nothing. Constant memory.
absl::Status Export(const storage::Store& store, const std::vector<Table>& tables,
                    const std::string& gateway_table, const Gateway& gateway, std::FILE* out);

}  // namespace rr::sql
