// The channel that messages go out on. It opens itself again whenever the broker closes it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/core/link_messages.h"
#include "agent/link/amqp_table.h"
#include "agent/link/wire.h"

namespace rr {

class Publisher {
 public:
  static constexpr amqp_channel_t kChannel = 1;

  Publisher(FrameWriter& out, std::vector<LinkEvent>& events) : out_(out), events_(events) {}

  void Open();
  void Execute(const Publish& publish);
  absl::Status OnFrame(const Frame& frame);

 private:
  amqp_table_t Headers(const Publish& publish);
  absl::Status OnReturnedHeader(const Frame& frame);

  FrameWriter& out_;
  std::vector<LinkEvent>& events_;
  // Present while the channel is open.
  std::optional<Epoch> epoch_;
  // Present between a return and the header that says which message it is.
  std::optional<std::string> return_reason_;
  AmqpTable headers_;
};

}  // namespace rr
