// One AMQP connection as a state machine: bytes in; bytes and events out. It has no socket.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "agent/core/link_messages.h"
#include "agent/link/broker_url.h"

namespace rr {

class Session {
 public:
  // Appends to `events` as they happen.
  Session(BrokerUrl url, std::chrono::seconds heartbeat, Role role, std::vector<LinkEvent>& events);
  ~Session();

  // An error ends the session, and is PermissionDenied if the login was refused. What is left in
  // output() is then a courtesy.
  absl::Status Receive(std::string_view bytes);
  // A command that is not for the session's role, or that it is not ready for, is dropped.
  void Execute(const LinkCommand& command);
  void SendHeartbeat();
  void Close();

  // The bytes that wait to be written.
  std::string& output();
  bool is_open() const;
  // False while the core is too far behind in storing deliveries.
  bool wants_input() const;
  // As agreed with the broker, once open.
  std::chrono::seconds heartbeat() const;

 private:
  class Protocol;
  std::unique_ptr<Protocol> protocol_;
};

}  // namespace rr
