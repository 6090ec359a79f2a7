#include "agent/core/lineage.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/protocol/limits.h"

namespace rr {

std::string FormatLineage(const Lineage& lineage, size_t max_bytes) {
  std::string text;
  for (const auto& [run, position] : lineage) {
    const std::string entry = absl::StrCat(text.empty() ? "" : ",", run, ":", position);
    if (text.size() + entry.size() > max_bytes) break;
    text += entry;
  }
  return text;
}

Lineage ParseLineage(std::string_view text, uint64_t position) {
  Lineage lineage;
  for (const auto entry : absl::StrSplit(absl::string_view(text.data(), text.size()), ',')) {
    std::pair<std::string, std::string> parts = absl::StrSplit(entry, absl::MaxSplits(':', 1));
    Ancestor ancestor{std::move(parts.first)};
    const bool sensible = !ancestor.run.empty() && ancestor.run.size() <= limits::kKeyBytes &&
                          absl::SimpleAtoi(parts.second, &ancestor.position) &&
                          ancestor.position > 0 && ancestor.position < position;
    if (!sensible || lineage.size() == kMaxLineage) break;
    position = lineage.emplace_back(std::move(ancestor)).position;
  }
  return lineage;
}

}  // namespace rr
