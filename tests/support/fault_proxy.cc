#include "tests/support/fault_proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <string>
#include <vector>

#include "tests/support/loopback.h"

namespace rr::testing {

// One direction of a connection.
struct FaultProxy::Pipe {
  bool wants_input() const { return pending.empty() && !ended && !stalled; }
  bool finished() const { return ended && pending.empty() && !swallowing; }

  // Returns the bytes read.
  size_t Pump(int from, int to) {
    ssize_t got = 0;
    if (wants_input()) {
      std::array<char, 65536> buffer;
      got = recv(from, buffer.data(), buffer.size(), MSG_DONTWAIT);
      ended = got == 0 || (got < 0 && errno != EAGAIN);
      if (got > 0 && !swallowing) pending.assign(buffer.data(), got);
    }
    if (!pending.empty()) {
      const ssize_t sent = send(to, pending.data(), pending.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent >= 0 || errno != EAGAIN) pending.erase(0, sent >= 0 ? sent : pending.size());
    }
    return std::max<ssize_t>(got, 0);
  }

  std::string pending;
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
        bytes_[direction] += pipe.Pump(from, to);
        if (pipe.wants_input()) waits.push_back({from, POLLIN});
        if (!pipe.pending.empty()) waits.push_back({to, POLLOUT});
      }
    }
    open_.remove_if([](const Connection& connection) {
      return connection.pipes[kToBroker].finished() || connection.pipes[kFromBroker].finished();
    });
  }
}

void FaultProxy::Accept() {
  Descriptor agent(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  ++connections_;
  Descriptor broker = cut_ ? Descriptor() : ConnectToLoopback(broker_port_);
  if (!agent || !broker) return;
  const int on = 1;
  for (const int socket : {agent.get(), broker.get()}) {
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  }
  open_.push_back({{std::move(agent), std::move(broker)}});
}

}  // namespace rr::testing
