// Keeps one connection up, trying each broker in turn with a jittered back-off.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "agent/link/connection.h"
#include "base/backoff.h"

namespace rr {

class Dialer {
 public:
  Dialer(asio::io_context& io, const LinkOptions& options, Role role, const LinkEventSink& sink);

  void Start();
  // Says goodbye if there is a connection. Start may be called again at any time.
  void Stop();
  void Execute(const std::vector<LinkCommand>& commands);

  bool is_connected() const { return connection_ != nullptr; }

 private:
  using Clock = std::chrono::steady_clock;

  const BrokerUrl& broker() const { return options_.brokers[broker_index_]; }
  void Dial();
  void OnEvents(std::vector<LinkEvent> events);
  void OnEnd(const absl::Status& cause);

  asio::io_context& io_;
  const LinkOptions& options_;
  const Role role_;
  const LinkEventSink& sink_;
  asio::steady_timer timer_;
  bool wanted_ = false;
  std::shared_ptr<Connection> connection_;
  size_t broker_index_ = 0;
  Backoff backoff_;
  std::optional<Clock::time_point> up_since_;
  // By broker. An outage is logged once, not at each try.
  std::map<size_t, std::string> logged_errors_;
};

}  // namespace rr
