#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

namespace rr::bench {

// A histogram, in constant memory, that is right to within 1%.
class Latencies {
 public:
  void Add(std::chrono::nanoseconds latency) {
    ++counts_[static_cast<size_t>(std::log(static_cast<double>(latency.count()) + 1) * kScale)];
  }

  void Add(const Latencies& other) {
    for (size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
  }

  uint64_t count() const { return std::accumulate(counts_.begin(), counts_.end(), uint64_t{0}); }

  double QuantileMs(double quantile) const {
    const double rank = quantile * static_cast<double>(count());
    size_t bucket = 0;
    for (uint64_t seen = counts_[0]; static_cast<double>(seen) < rank;) seen += counts_[++bucket];
    return std::exp((static_cast<double>(bucket) + 0.5) / kScale) / 1e6;
  }

 private:
  static constexpr double kScale = 50;
  // The logarithm of the largest 64-bit count of nanoseconds is below 44.
  std::vector<uint64_t> counts_ = std::vector<uint64_t>(44 * static_cast<size_t>(kScale));
};

}  // namespace rr::bench
