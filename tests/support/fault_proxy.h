#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <thread>

#include "base/descriptor.h"

namespace rr::testing {

// A TCP relay on loopback that fails the way a mobile link does.
class FaultProxy {
 public:
  enum Direction : uint8_t { kToBroker, kFromBroker };

  explicit FaultProxy(uint16_t broker_port);
  ~FaultProxy();

  uint16_t port() const;

  // Ends every connection, and turns new ones away until Restore.
  void Cut();
  void Restore();
  // From now on the present connections lose all that goes this way, hang-ups included.
  void Swallow(Direction direction);
  // The present connections stop taking bytes from the agent, so its writes back up.
  void Stall();

  // Bytes read, whether or not they were passed on.
  uint64_t bytes(Direction direction) const { return bytes_[direction]; }
  uint64_t connections() const { return connections_; }

 private:
  struct Pipe;
  struct Connection;

  void Run(const std::stop_token& stop);
  void Accept();

  const uint16_t broker_port_;
  const Descriptor listener_;
  std::mutex mutex_;
  std::list<Connection> open_;
  bool cut_ = false;
  std::array<std::atomic<uint64_t>, 2> bytes_{};
  std::atomic<uint64_t> connections_ = 0;
  std::jthread thread_;
};

}  // namespace rr::testing
