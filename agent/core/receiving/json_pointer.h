#pragma once

#include <string>
#include <string_view>

namespace rr {

// As in RFC 6901, but not the empty pointer.
bool IsJsonPointer(const std::string& pointer);

// The string or number that `pointer` names, as text. Empty if there is none. Reads no further than
// it must, and builds no document.
std::string FindInJson(std::string_view json, const std::string& pointer);

}  // namespace rr
