#include "tests/support/fault_proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <deque>
#include <string>
#include <vector>

#include "tests/support/loopback.h"

namespace rr::testing {

// One direction of a connection.
struct FaultProxy::Pipe {
  struct Packet {
    Clock::time_point due;
    std::string bytes;
  };

  bool wants_input(const Line& line) const {
    const bool has_room = packets.size() < kMaxPackets &&
                          line.free_at - Clock::now() <= kLineBufferBytes * line.per_byte;
    return (packets.empty() || has_room) && !ended && !stalled;
  }
  bool wants_output() const { return !packets.empty() && packets.front().due <= Clock::now(); }
  bool finished() const { return ended && packets.empty() && !swallowing; }

  // Returns the bytes read.
  size_t Pump(int from, int to, Line& line) {
    ssize_t got = 0;
    if (wants_input(line)) {
      std::array<char, 65536> buffer;
      const size_t largest = line.per_byte == Clock::duration::zero() ? buffer.size() : 1400;
      got = recv(from, buffer.data(), std::min<uint64_t>(largest, swallowing ? largest : allowance),
                 MSG_DONTWAIT);
      ended = got == 0 || (got < 0 && errno != EAGAIN);
      if (got > 0 && !swallowing) {
        line.free_at = std::max(line.free_at, Clock::now()) + got * line.per_byte;
        packets.push_back({line.free_at + line.delay, {buffer.data(), static_cast<size_t>(got)}});
        allowance -= got;
      }
    }
    while (wants_output()) {
      std::string& bytes = packets.front().bytes;
      const ssize_t sent = send(to, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent < 0 && errno == EAGAIN) break;
      if (bytes.erase(0, sent >= 0 ? sent : bytes.size()).empty()) packets.pop_front();
    }
    return std::max<ssize_t>(got, 0);
  }

  static constexpr size_t kMaxPackets = 1000;
  static constexpr int kLineBufferBytes = 65536;
  std::deque<Packet> packets;
  uint64_t allowance = UINT64_MAX;
  bool ended = false;
  bool swallowing = false;
  bool stalled = false;
};

struct FaultProxy::Connection {
  // Both by Direction. A pipe reads from the socket with its own index.
  std::array<Descriptor, 2> sockets;
  std::array<Pipe, 2> pipes;
};

FaultProxy::FaultProxy(uint16_t broker_port)
    : broker_port_(broker_port),
      listener_(ListenOnLoopback()),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

FaultProxy::~FaultProxy() = default;

uint16_t FaultProxy::port() const { return PortOf(listener_); }

void FaultProxy::Cut() {
  const std::scoped_lock lock(mutex_);
  cut_ = true;
  open_.clear();
}

void FaultProxy::Restore() {
  const std::scoped_lock lock(mutex_);
  cut_ = false;
}

void FaultProxy::Swallow(Direction direction) {
  const std::scoped_lock lock(mutex_);
  for (Connection& connection : open_) connection.pipes[direction].swallowing = true;
}

void FaultProxy::Stall() {
  const std::scoped_lock lock(mutex_);
  for (Connection& connection : open_) connection.pipes[kToBroker].stalled = true;
}

void FaultProxy::Shape(std::chrono::milliseconds round_trip, uint64_t bits_per_second) {
  const std::scoped_lock lock(mutex_);
  lines_.fill({round_trip / 2, std::chrono::nanoseconds(8'000'000'000 / bits_per_second)});
}

void FaultProxy::SilenceAfter(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  silence_after_ = bytes;
}

std::vector<FaultProxy::Clock::time_point> FaultProxy::arrivals() {
  const std::scoped_lock lock(mutex_);
  return arrivals_;
}

void FaultProxy::Run(const std::stop_token& stop) {
  constexpr int kTickMs = 5;
  std::vector<pollfd> waits = {{listener_.get(), POLLIN}};
  while (!stop.stop_requested()) {
    poll(waits.data(), waits.size(), kTickMs);
    const std::scoped_lock lock(mutex_);
    if (waits[0].revents != 0) Accept();
    waits.resize(1);
    for (Connection& connection : open_) {
      for (const Direction direction : {kToBroker, kFromBroker}) {
        const int from = connection.sockets[direction].get();
        const int to = connection.sockets[1 - direction].get();
        Pipe& pipe = connection.pipes[direction];
        bytes_[direction] += pipe.Pump(from, to, lines_[direction]);
        if (pipe.allowance == 0) pipe.swallowing = connection.pipes[kToBroker].swallowing = true;
        if (pipe.wants_input(lines_[direction])) waits.push_back({from, POLLIN});
        if (pipe.wants_output()) waits.push_back({to, POLLOUT});
      }
    }
    open_.remove_if([](const Connection& connection) {
      return connection.pipes[kToBroker].finished() || connection.pipes[kFromBroker].finished();
    });
  }
}

void FaultProxy::Accept() {
  Descriptor agent(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  arrivals_.push_back(Clock::now());
  Descriptor broker = cut_ ? Descriptor() : ConnectToLoopback(broker_port_);
  if (!agent || !broker) return;
  const int on = 1;
  for (const int socket : {agent.get(), broker.get()}) {
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  }
  open_.push_back({{std::move(agent), std::move(broker)}});
  open_.back().pipes[kFromBroker].allowance = silence_after_;
}

}  // namespace rr::testing
