// A pass over Protobuf bytes before they are parsed. The parser would keep an unknown field in
// silence, and would turn 16 MiB of empty messages into gigabytes.
#pragma once

#include <cstdint>
#include <string_view>

#include "agent/protocol/errors.h"

namespace rr {

// Refuses unknown fields, text that is not UTF-8, and too many or too deep fields.
MaybeError CheckRequestWire(std::string_view wire);

// A request's id, if it can be read before the first damage; otherwise 0.
uint32_t IdInWire(std::string_view wire);

}  // namespace rr
