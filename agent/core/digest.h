#pragma once

#include <string>
#include <string_view>

namespace rr {

// The first 16 bytes of SHA-256.
std::string Digest(std::string_view bytes);

}  // namespace rr
