// The channels that messages come in on, one for each epoch that the core names.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "agent/core/link_messages.h"
#include "agent/link/wire.h"

namespace rr {

class Consumers {
 public:
  Consumers(FrameWriter& out, std::vector<LinkEvent>& events) : out_(out), events_(events) {}

  void Execute(const InspectQueue& command);
  void Execute(const StartConsumer& command);
  void Execute(const CancelConsumer& command);
  void Execute(const SettleDeliveries& command);
  void Execute(const CloseConsumer& command);
  absl::Status OnFrame(const Frame& frame);

  // Of the bodies that the core has been given and has yet to store.
  size_t unsettled_bytes() const;

 private:
  struct Channel {
    Epoch epoch{};
    std::string queue;
    // All but the broker's answer to the close is ignored.
    bool closing = false;
    // The delivery that is being put together, and how much of its body is still to come.
    std::optional<Delivered> delivery;
    std::optional<uint64_t> missing_bytes;
    // Tags, with their bodies' sizes.
    std::deque<std::pair<uint64_t, size_t>> unsettled;
    size_t unsettled_bytes = 0;
  };

  // 0 if the epoch has no open channel.
  amqp_channel_t NumberOf(Epoch epoch) const;
  absl::Status OnMethod(Channel& channel, const Frame& frame);
  absl::Status OnContent(Channel& channel, const Frame& frame);
  void OnClose(const Frame& frame);

  FrameWriter& out_;
  std::vector<LinkEvent>& events_;
  std::map<amqp_channel_t, Channel> channels_;
};

}  // namespace rr
