#include "base/units.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "base/status.h"
#include "base/text.h"

namespace rr {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

constexpr auto kTimeUnits =
    std::to_array<Unit>({{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}});
// Sizes are shown in the first kBinaryUnits of these.
constexpr size_t kBinaryUnits = 5;
constexpr auto kSizeUnits = std::to_array<Unit>({{"B", 1},
                                                 {"KiB", 0x1p10},
                                                 {"MiB", 0x1p20},
                                                 {"GiB", 0x1p30},
                                                 {"TiB", 0x1p40},
                                                 {"", 1},
                                                 {"kB", 1e3},
                                                 {"KB", 1e3},
                                                 {"MB", 1e6},
                                                 {"GB", 1e9}});

std::optional<uint64_t> Parse(std::string_view text, std::span<const Unit> units) {
  constexpr double kMax = 0x1p53;
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !(number >= 0)) return std::nullopt;
  for (const Unit& unit : units) {
    if (unit.name == text.substr(end - text.data()) && number * unit.scale < kMax) {
      return std::llround(number * unit.scale);
    }
  }
  return std::nullopt;
}

std::string Format(double value, std::span<const Unit> units, std::string_view space) {
  Unit best = units.front();
  for (const Unit& unit : units) {
    if (value >= unit.scale) best = unit;
  }
  return fmt::format("{:g}{}{}", std::round(value / best.scale * 10) / 10, space, best.name);
}

}  // namespace

absl::StatusOr<Duration> ParseDuration(std::string_view text) {
  if (const auto value = Parse(text, kTimeUnits)) return Duration(*value);
  return Invalid("expected a duration with a unit, such as 500ms, 30s, 5m, 2h or 7d, not \"{}\"",
                 Printable(text));
}

absl::StatusOr<uint64_t> ParseSize(std::string_view text) {
  if (const auto value = Parse(text, kSizeUnits)) return *value;
  return Invalid("expected a size such as 256B, 4KiB, 500MB or 1GiB, not \"{}\"", Printable(text));
}

std::string FormatDuration(Duration duration) {
  return Format(static_cast<double>(duration.count()), kTimeUnits, "");
}

std::string FormatSize(uint64_t bytes) {
  return Format(static_cast<double>(bytes), std::span(kSizeUnits).first(kBinaryUnits), " ");
}

}  // namespace rr
