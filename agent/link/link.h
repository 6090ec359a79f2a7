// The way to the broker. It has its own thread, so that a slow disk misses no heartbeat, and it
// holds no policy about messages.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "agent/core/link_messages.h"
#include "agent/link/options.h"

namespace rr {

// Called on the link's thread.
using LinkEventSink = std::function<void(std::vector<LinkEvent>)>;

class Link {
 public:
  Link(LinkOptions options, LinkEventSink sink);
  // Waits for any name lookup that is under way, which can take minutes.
  ~Link();

  void Execute(std::vector<LinkCommand> commands);
  Traffic traffic() const;

  // Says goodbye to the broker if that takes under a second, and ends the thread.
  void Stop();

 private:
  class Worker;
  std::unique_ptr<Worker> worker_;
};

}  // namespace rr
