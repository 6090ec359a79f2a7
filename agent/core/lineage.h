// The runs of the sender that a chain passed through before a message's own.
//
// Clones of a store make a tree of a chain, and only the sender knows which way through it is its
// own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rr {

struct Ancestor {
  std::string run;
  // Of the last message that the next run followed.
  uint64_t position = 0;
};

// Newest first.
using Lineage = std::vector<Ancestor>;

inline constexpr size_t kMaxLineage = 32;

// "<run>:<position>,...", with as many as fit.
std::string FormatLineage(const Lineage& lineage, size_t max_bytes);

// Of the message at `position`. It stops at the first entry that makes no sense.
Lineage ParseLineage(std::string_view text, uint64_t position);

}  // namespace rr
