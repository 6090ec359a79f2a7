// The simulation's only source of chance, so that a seed fixes a run.
#pragma once

#include <cstdint>
#include <random>
#include <utility>

namespace rr::testing {

// The standard fixes the engine's output, but not that of its distributions or of std::shuffle.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t Next() { return engine_(); }
  uint32_t Below(uint64_t bound) { return static_cast<uint32_t>(engine_() % bound); }
  // Odds of 0 mean never.
  bool OneIn(uint32_t odds) { return odds != 0 && Below(odds) == 0; }
  // Leaves a feature out of one run in three, since some faults hide others.
  uint32_t OddsOrNever(uint32_t odds) { return OneIn(3) ? 0 : odds * (1 + Below(3)); }

  template <class Items>
  auto& Pick(Items& items) {
    return items[Below(items.size())];
  }

  template <class Items>
  void Shuffle(Items& items) {
    for (size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[Below(left)]);
    }
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace rr::testing
