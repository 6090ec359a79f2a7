#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/temp_dir.h"

namespace rr::testing {

// A wall clock for a child process, which can be stepped while it runs. As with a real step, the
// monotonic clocks are untouched. Times are in libfaketime's notation.
class FakeClock {
 public:
  explicit FakeClock(const std::string& time) { Set(time); }

  void Set(const std::string& time) const {
    WriteFile(dir_ / "next", time);
    std::filesystem::rename(dir_ / "next", dir_ / "time");
  }

  std::vector<std::string> environment() const {
    return {"LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1",
            "FAKETIME_TIMESTAMP_FILE=" + dir_ / "time",
            "FAKETIME_NO_CACHE=1",
            "FAKETIME_DONT_FAKE_MONOTONIC=1",
            "FAKETIME_FORCE_MONOTONIC_FIX=0",
            "NO_FAKE_STAT=1"};
  }

 private:
  TempDir dir_;
};

}  // namespace rr::testing
