#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "base/descriptor.h"

namespace rr::testing {

// A TCP relay on loopback that fails the way a mobile link does.
class FaultProxy {
 public:
  using Clock = std::chrono::steady_clock;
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

  // Each direction becomes one slow line that all connections share, with a 64 KiB buffer in front.
  void Shape(std::chrono::milliseconds round_trip, uint64_t bits_per_second);
  // New connections fall silent, both ways, once the broker has sent this many bytes on them.
  void SilenceAfter(uint64_t bytes);

  // When each connection was made.
  std::vector<Clock::time_point> arrivals();
  // Bytes read, whether or not they were passed on.
  uint64_t bytes(Direction direction) const { return bytes_[direction]; }
  uint64_t connections() { return arrivals().size(); }

 private:
  struct Line {
    Clock::duration delay{};
    Clock::duration per_byte{};
    Clock::time_point free_at;
  };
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
  std::vector<Clock::time_point> arrivals_;
  std::array<Line, 2> lines_;
  uint64_t silence_after_ = UINT64_MAX;
  std::jthread thread_;
};

}  // namespace rr::testing
