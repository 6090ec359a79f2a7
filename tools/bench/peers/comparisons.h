// The parts of rr-compare. Each prints Markdown tables.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "base/units.h"

namespace rr::bench {

struct Effort {
  // Runs of each measurement, of which the median is shown.
  uint32_t rounds = 1;
  // Of a run of commits.
  Duration duration{};
  // In a run of anything else.
  uint32_t messages = 0;
};

// `chart` names an SVG file to write, unless it is empty.
absl::Status CompareCommits(const Effort& effort, const std::string& chart);
absl::Status CompareShapes(const Effort& effort);
absl::Status CompareFeatures(const Effort& effort);
absl::Status CompareInterfaces(const Effort& effort);

absl::Status CompareDraining(const Effort& effort);
absl::Status CompareConsuming(const Effort& effort);
absl::Status CompareLatency();

absl::Status MeasureBacklog(uint64_t messages);
absl::Status MeasureWritesOnline(const Effort& effort);

}  // namespace rr::bench
