#pragma once

#include <cstdint>

namespace rr {

// Names a connection. Never reused.
enum class ClientId : uint64_t {};

}  // namespace rr
