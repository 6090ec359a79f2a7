#pragma once

#include <string>

#include "storage/records.pb.h"

namespace rr::sql {

// An AMQP table as a JSON object that SQL's JSON functions can query. docs/sql.md has the mapping.
std::string HeadersJson(const storage::Table& headers);

}  // namespace rr::sql
