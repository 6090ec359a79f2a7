#include "tools/bench/peers/chart.h"

#include <fmt/core.h>

#include <algorithm>

namespace rr::bench {
namespace {

constexpr size_t kColumns = 2;
constexpr size_t kPanelWidth = 380;
constexpr size_t kLine = 22;
constexpr double kNameWidth = 80;
constexpr double kLongestBar = 220;

std::string Text(double x, size_t line, const std::string& text, bool bold = false) {
  return fmt::format(R"(<text x="{:.0f}" y="{}"{}>{}</text>)", x, line * kLine,
                     bold ? R"( font-weight="bold")" : "", text) +
         '\n';
}

}  // namespace

std::string DrawChart(const std::string& title, const std::vector<std::string>& names,
                      const std::vector<Panel>& panels) {
  std::string shapes = Text(16, 1, title, /*bold=*/true);
  size_t line = 0;
  for (size_t i = 0; i < panels.size(); ++i) {
    const auto left = static_cast<double>(16 + i % kColumns * kPanelWidth);
    const double best = std::ranges::max(panels[i].values);
    line = 3 + i / kColumns * (names.size() + 2);
    shapes += Text(left, line, panels[i].title, /*bold=*/true);
    for (size_t bar = 0; bar < names.size(); ++bar) {
      const double length = kLongestBar * panels[i].values[bar] / best;
      shapes += Text(left, ++line, names[bar]);
      shapes += fmt::format(R"(<rect x="{}" y="{}" width="{:.0f}" height="16" fill="{}"/>)",
                            left + kNameWidth, line * kLine - 13, length,
                            bar == 0 ? "#d9600b" : "#9aa5b1");
      shapes +=
          Text(left + kNameWidth + length + 6, line, fmt::format("{:.0f}", panels[i].values[bar]));
    }
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" font-size="13" fill="#1f2933">
<rect width="100%" height="100%" fill="white"/>
{}</svg>
)",
      kColumns * kPanelWidth + 16, (line + 1) * kLine, shapes);
}

}  // namespace rr::bench
