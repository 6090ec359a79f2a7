// Which users may act as which applications, and what those may touch.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace rr {

struct Rights {
  std::set<uint32_t> users;
  // Each is a name, or a prefix and "*".
  std::set<std::string> exchanges;
  std::set<std::string> queues;
  // For its keys and its outgoing messages, in bytes. 0 sets none.
  uint64_t quota = 0;
};

// By application.
using Policy = std::map<std::string, Rights>;

}  // namespace rr
