#pragma once

#include <string>
#include <vector>

namespace rr::bench {

struct Panel {
  std::string title;
  // One for each name.
  std::vector<double> values;
};

// Panels of bars, each on a scale of its own, as SVG. The first name stands out.
std::string DrawChart(const std::string& title, const std::vector<std::string>& names,
                      const std::vector<Panel>& panels);

}  // namespace rr::bench
