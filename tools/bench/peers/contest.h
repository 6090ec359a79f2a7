// What rr-compare's parts share.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <vector>

#include "tests/support/broker.h"
#include "tools/bench/load.h"

namespace rr::bench {

inline constexpr const char* kRoomyStore = "--max_store_size=8GiB";

template <class... Args>
void Row(fmt::format_string<Args...> cells, Args&&... args) {
  fmt::print("| {} |\n", fmt::format(cells, std::forward<Args>(args)...));
  static_cast<void>(std::fflush(stdout));
}

inline void Heading(std::string_view cells) {
  fmt::print("\n| {} |\n|", cells);
  for (auto bars = std::ranges::count(cells, '|'); bars >= 0; --bars) fmt::print("---|");
  fmt::print("\n");
}

using Contestant = std::function<Result()>;

// Each one's median run. They take turns, so that a drift of the machine touches them all alike.
inline std::vector<Result> Medians(uint32_t rounds, const std::vector<Contestant>& contestants) {
  std::vector<std::vector<Result>> runs(contestants.size());
  for (; rounds > 0; --rounds) {
    for (size_t i = 0; i < runs.size(); ++i) runs[i].push_back(contestants[i]());
  }
  std::vector<Result> medians;
  for (std::vector<Result>& own : runs) {
    std::ranges::sort(own, {}, &Result::rate);
    medians.push_back(own[own.size() / 2]);
  }
  return medians;
}

inline Load Pipelined(uint64_t count, uint32_t groups = 0) {
  return {.in_flight = 256, .count = count, .groups = groups};
}

inline std::string BrokerFlag(const testing::Broker& broker) {
  return "--broker=" + testing::BrokerUrlFor(broker.port());
}

}  // namespace rr::bench
