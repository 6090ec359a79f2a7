// Writes consume records as the agent would have, so that it drops those ids until they expire.
#pragma once

#include <cstdint>
#include <vector>

#include "sql-compat/consumed_ids.h"
#include "storage/store.h"

namespace rr::sql {

struct ImportReport {
  uint64_t added = 0;
  // Already consumed or skipped, or repeated in the input.
  uint64_t known = 0;
  // Left alone: the message is in the inbox, or one there waits for it.
  uint64_t in_use = 0;
  // The least --max_store_size under which the agent keeps all its consume records.
  uint64_t needed_mebibytes = 0;
};

// Writes nothing if the agent, under `max_store_bytes`, would delete records to make room. An
// import that is cut short leaves a sound store, and can be run again.
absl::StatusOr<ImportReport> Import(storage::Store& store, std::vector<ConsumedId> ids,
                                    uint64_t max_store_bytes);

}  // namespace rr::sql
