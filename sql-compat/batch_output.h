// Reads what `mysql --batch` prints: a line of column names, then a line for each row, with tabs
// between the fields.
#pragma once

#include <functional>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace rr::sql {

struct BatchColumn {
  std::string_view name;
  bool required = true;
};

// The fields of the wanted columns, in their order. One is absent if the input lacks its column.
using BatchRow = std::vector<std::optional<std::string>>;

// Stops at the first error, which then names its line.
absl::Status ReadBatchOutput(std::istream& input, const std::vector<BatchColumn>& wanted,
                             const std::function<absl::Status(const BatchRow&)>& visit);

}  // namespace rr::sql
