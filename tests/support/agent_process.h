#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/client/client.h"
#include "tests/support/process.h"

namespace rr::testing {

// A sanitizer takes many times the agent's own memory, and more for each thread and allocation.
constexpr uint64_t MemoryBound(uint64_t bytes) {
#ifdef RR_SANITIZED
  return 16 * bytes;
#else
  return bytes;
#endif
}

// The built rr-agent, with its own store and socket. A failure to start or connect ends the
// program.
class AgentProcess {
 public:
  // `environment` holds NAME=VALUE items.
  explicit AgentProcess(std::vector<std::string> flags = {},
                        std::vector<std::string> environment = {});

  // Returns once the agent answers.
  void Start();
  void Crash();
  // The exit status after SIGTERM, or empty if it takes over five seconds.
  std::optional<int> Stop();

  Client Connect(const std::string& application = "app") const;
  api::StatusReply Status() const;
  [[nodiscard]] bool WaitForLink(api::LinkStatus::State state) const;
  // Of the first subscription.
  [[nodiscard]] bool WaitForConsumer() const;
  [[nodiscard]] bool WaitForEmptyOutbox() const;
  Outcome Dump(std::vector<std::string> arguments) const;

  std::string socket() const { return dir_ / "socket"; }
  const std::string& data_dir() const { return data_dir_; }
  // For the next Start.
  void set_data_dir(std::string dir) { data_dir_ = std::move(dir); }
  Process& process() { return *process_; }
  std::vector<std::string>& flags() { return flags_; }

 private:
  TempDir dir_;
  std::string data_dir_ = dir_ / "data";
  std::vector<std::string> flags_;
  std::vector<std::string> environment_;
  std::optional<Process> process_;
};

}  // namespace rr::testing
