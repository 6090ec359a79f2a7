#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/temp_dir.h"

namespace rr::testing {

// A program in the build's bin directory, and a file in the source tree.
std::string BuiltProgram(const std::string& name);
std::string SourceFile(const std::string& path);

// A child process. It is ended with this object, or with the thread that started it.
class Process {
 public:
  explicit Process(std::vector<std::string> arguments, const std::string& input = "");
  ~Process();

  void Signal(int signal) const;
  // The exit status, or 128 plus the signal. Empty if it is still running after `patience`.
  std::optional<int> Wait(std::chrono::milliseconds patience);

  pid_t pid() const { return pid_; }
  std::string out() const { return ReadFile(files_ / "out"); }
  std::string err() const { return ReadFile(files_ / "err"); }
  // A number from /proc/PID/`file`, such as "status" and "VmHWM:".
  uint64_t Statistic(const std::string& file, const std::string& label) const;

 private:
  TempDir files_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

// Runs a program to its end. The status is -1 if that takes over a minute.
Outcome RunProgram(std::vector<std::string> arguments, const std::string& input = "");

}  // namespace rr::testing
