#include "tests/support/loopback.h"

#include <arpa/inet.h>
#include <glog/logging.h>
#include <sys/socket.h>

#include "base/system.h"

namespace rr::testing {
namespace {

Descriptor Attach(int (*attach)(int, const sockaddr*, socklen_t), uint16_t port) {
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  Descriptor fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (attach(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0) {
    return fd;
  }
  return {};
}

}  // namespace

Descriptor ListenOnLoopback() {
  Descriptor socket = Attach(bind, 0);
  PCHECK(socket && listen(socket.get(), SOMAXCONN) == 0);
  return socket;
}

uint16_t PortOf(const Descriptor& socket) {
  sockaddr_in address{};
  socklen_t size = sizeof(address);
  PCHECK(getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size) == 0);
  return ntohs(address.sin_port);
}

Descriptor ConnectToLoopback(uint16_t port) { return Attach(connect, port); }

uint16_t FreePort() {
  // Below the kernel's own range, so that no outgoing connection takes it in the meantime.
  static auto next = static_cast<uint16_t>(10'000 + SystemRandom() % 20'000);
  while (!Attach(bind, next)) ++next;
  return next++;
}

}  // namespace rr::testing
