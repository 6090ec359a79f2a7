#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "agent/link/broker_url.h"
#include "base/units.h"

namespace rr {

struct LinkOptions {
  // Tried in turn.
  std::vector<BrokerUrl> brokers;
  std::chrono::seconds heartbeat{30};
  Duration max_reconnect_delay = std::chrono::seconds(60);
  // Bytes a second, over all connections. 0 sets no cap.
  uint64_t max_send_rate = 0;

  // Each may be empty, and is read again at each connect.
  std::string password_file;
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
};

}  // namespace rr
