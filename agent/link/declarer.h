// The channel that makes exchanges, queues and bindings.
//
// Each exchange and queue is asked after before it is made, since declaring one that exists with
// other settings is an error, and asking needs no permission.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "agent/core/link_messages.h"
#include "agent/link/wire.h"

namespace rr {

class Declarer {
 public:
  static constexpr amqp_channel_t kChannel = 2;

  Declarer(FrameWriter& out, std::vector<LinkEvent>& events) : out_(out), events_(events) {}

  void Execute(const DeclareTopology& command);
  absl::Status OnFrame(const Frame& frame);
  // The broker is closing the connection over an error, perhaps in a declaration.
  void OnFatalError(std::string_view reason);

 private:
  void Begin();
  // Moves to the next item, or reports.
  void Advance();
  void Report(bool fatal);
  void SendItem();
  void Fail(std::string_view reason);

  FrameWriter& out_;
  std::vector<LinkEvent>& events_;
  bool channel_open_ = false;
  // The first is under way.
  std::deque<DeclareTopology> jobs_;
  // Counts through the exchanges, then the queues, then the bindings.
  int item_ = 0;
  bool missing_ = false;
  // Names the item that was last sent.
  std::string subject_;
  std::vector<std::string> errors_;
};

}  // namespace rr
