// Keeps one connection up, trying each broker in turn with a jittered back-off.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/link/connection.h"
#include "base/backoff.h"

namespace rr {

class Dialer {
 public:
  Dialer(LinkContext& context, Role role);

  void Start();
  // Says goodbye if there is a connection. Start may be called again at any time.
  void Stop();
  void Execute(const std::vector<LinkCommand>& commands);

  bool is_connected() const { return connection_ != nullptr; }

 private:
  using Clock = std::chrono::steady_clock;

  // What a refusal of credentials may have rested on.
  struct Circumstances {
    std::string files;
    Duration boot_time{};

    static Circumstances Now(const LinkOptions& options);
    bool Matches(const Circumstances& other) const;
  };

  struct Broker {
    BrokerUrl url;
    // Refused credentials do not mend by themselves, and each try costs metered data. So the broker
    // is shunned for a back-off of its own, or until the circumstances change.
    Backoff shunning;
    Clock::time_point shunned_until;
    Circumstances refused_in;
    // An outage is logged once, not at each try.
    std::string logged_error;
  };

  void Dial();
  void DialLater();
  bool IsShunned(const Broker& broker) const;
  void OnEvents(std::vector<LinkEvent> events);
  void OnEnd(const absl::Status& cause);

  LinkContext& context_;
  const Role role_;
  std::vector<Broker> brokers_;
  size_t current_ = 0;
  asio::steady_timer timer_;
  bool wanted_ = false;
  std::shared_ptr<Connection> connection_;
  Backoff backoff_;
  std::optional<Clock::time_point> up_since_;
};

}  // namespace rr
