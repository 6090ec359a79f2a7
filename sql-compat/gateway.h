// Whose rows an export replaces. A store has no identity, since one image is cloned to a fleet.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "sql-compat/tables.h"

namespace rr::sql {

inline constexpr size_t kGatewayNameBytes = 255;

struct Gateway {
  std::string name;
  // Empty if the user chose the name. Otherwise it tells this store from clones with that name.
  std::string witness;
};

// Named by its host and directory.
absl::StatusOr<Gateway> DefaultGateway(const std::string& data_dir);

// The table that numbers the gateways. It has no scan.
Table GatewayTable(const std::string& name);

// Statements that set kGatewayId and kFirstId, or end the load if the name may be another store's.
std::string ClaimGateway(const std::string& table, const Gateway& gateway);

}  // namespace rr::sql
