// The main loop: gathers what clients and the link have sent, and runs the core's turns.
//
// Requests that arrive during one turn's sync make up the next turn, so commits are grouped with no
// timer.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "agent/core/core.h"
#include "base/descriptor.h"

namespace rr {

class Server {
 public:
  using LinkCommandSink = std::function<void(std::vector<LinkCommand>)>;

  explicit Server(Descriptor listener);
  ~Server();

  absl::Status ServeMetrics(const std::string& address);

  // May be called from any thread.
  void Post(std::vector<LinkEvent> events);

  // Returns after SIGTERM or SIGINT. First it allows two seconds for
  // replies to go out and confirms to come in.
  void Run(Core& core, LinkCommandSink link);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace rr
