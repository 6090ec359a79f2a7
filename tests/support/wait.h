#pragma once

#include <chrono>
#include <thread>

namespace rr::testing {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// Whether the condition came true in time.
template <class Condition>
[[nodiscard]] bool WaitUntil(Condition condition, std::chrono::milliseconds patience = 30s) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

}  // namespace rr::testing
