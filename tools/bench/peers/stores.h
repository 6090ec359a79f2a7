// The peers that sync a key and a message together. Each is private, and lives in a directory of
// its own. A failure to start ends the program.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tools/bench/load.h"

namespace rr::bench {

class Peer {
 public:
  virtual ~Peer() = default;
  virtual std::unique_ptr<Committer> Connect() = 0;
};

// MULTI, SET, XADD, EXEC, with appendfsync always.
std::unique_ptr<Peer> StartRedis(std::vector<std::string> environment = {});
// In process, WAL, synchronous=FULL. Whatever a client has in flight is one transaction.
std::unique_ptr<Peer> StartSqlite();
// A business row and an outbox row, or with `consuming` a consume record, in one round trip.
// Whatever a client has in flight is one transaction.
std::unique_ptr<Peer> StartMariaDb(bool consuming = false);

}  // namespace rr::bench
