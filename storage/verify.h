// The consistency check behind `rr-dump verify`.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "storage/store.h"

namespace rr::storage {

// Reads every record, which checks every checksum, and tests the rules that tie the records
// together. Calls `report` with each fault, and returns how many records it read. Constant memory.
uint64_t Verify(const Store& store, const std::function<void(const std::string&)>& report);

}  // namespace rr::storage
