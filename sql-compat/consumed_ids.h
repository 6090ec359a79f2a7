// The rows of another installation's consume_record table, checked and keyed for a store.
#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace rr::sql {

struct ConsumedId {
  // The bytes of its ConsumeKey.
  std::string key;
  std::optional<int64_t> wall_time;
};

struct ConsumedIds {
  std::vector<ConsumedId> ids;
  // Rows by their consume_application.
  std::map<std::string, uint64_t> consumers;
  // Rows that were passed over because they name another queue.
  uint64_t of_other_queues = 0;
};

// Reads `mysql --batch` output. Unless it is empty, `application` stands in for the one consumer
// that the rows name.
absl::StatusOr<ConsumedIds> ReadConsumedIds(std::istream& input, const std::string& queue,
                                            const std::string& application);

}  // namespace rr::sql
