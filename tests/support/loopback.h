// TCP on 127.0.0.1.
#pragma once

#include <cstdint>

#include "base/descriptor.h"

namespace rr::testing {

// On a port that the kernel chooses.
Descriptor ListenOnLoopback();
uint16_t PortOf(const Descriptor& socket);
// Empty if nothing listens there.
Descriptor ConnectToLoopback(uint16_t port);
// A port for a server that is about to start. No two calls return the same one.
uint16_t FreePort();

}  // namespace rr::testing
