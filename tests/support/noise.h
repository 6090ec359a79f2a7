#pragma once

#include <algorithm>
#include <functional>
#include <random>
#include <string>

namespace rr::testing {

// Bytes that do not compress.
inline std::string Noise(size_t bytes) {
  static std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs should repeat.
  std::string noise(bytes, '\0');
  std::generate(noise.begin(), noise.end(), std::ref(random));
  return noise;
}

}  // namespace rr::testing
