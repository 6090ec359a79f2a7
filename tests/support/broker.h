#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/process.h"

namespace rr::testing {

// A private RabbitMQ. If it cannot start, the program ends with its log.
class Broker {
 public:
  // `settings` are lines for rabbitmq.conf. With `sibling`, it can join that one's cluster.
  explicit Broker(const std::string& settings = "", const std::string& plugin = "",
                  const Broker* sibling = nullptr);

  // Like a crash. The data stays for the next Start.
  void Kill() { process_.reset(); }
  void Start();
  // Runs rabbitmqctl, which must succeed, and returns what it printed.
  std::string Control(std::vector<std::string> arguments) const;

  std::string node() const { return "rabbit" + std::to_string(port()) + "@localhost"; }
  uint16_t port() const { return ports_[0]; }

 private:
  TempDir dir_;
  std::vector<uint16_t> ports_;
  std::optional<Process> process_;
};

std::string BrokerUrlFor(uint16_t port, const std::string& credentials = "guest:guest");

}  // namespace rr::testing
