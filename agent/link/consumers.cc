#include "agent/link/consumers.h"

#include <fmt/core.h>

#include "agent/link/incoming.h"

namespace rr {
namespace {

constexpr std::string_view kConsumerTag = "reliable-rabbit";

}  // namespace

amqp_channel_t Consumers::NumberOf(Epoch epoch) const {
  for (const auto& [number, channel] : channels_) {
    if (channel.epoch == epoch && !channel.closing) return number;
  }
  return 0;
}

size_t Consumers::unsettled_bytes() const {
  size_t bytes = 0;
  for (const auto& [number, channel] : channels_) bytes += channel.unsettled_bytes;
  return bytes;
}

void Consumers::Execute(const InspectQueue& command) {
  amqp_channel_t number = NumberOf(command.epoch);
  if (number == 0) {
    for (number = 1; channels_.contains(number);) ++number;
    channels_[number] = {command.epoch, command.queue};
    out_.Send(number, AMQP_CHANNEL_OPEN_METHOD, amqp_channel_open_t{});
  }
  out_.Send(number, AMQP_QUEUE_DECLARE_METHOD,
            amqp_queue_declare_t{.queue = AmqpBytes(command.queue), .passive = 1});
}

void Consumers::Execute(const StartConsumer& command) {
  const amqp_channel_t number = NumberOf(command.epoch);
  if (number == 0) return;
  out_.Send(number, AMQP_BASIC_QOS_METHOD, amqp_basic_qos_t{.prefetch_count = command.prefetch});
  out_.Send(number, AMQP_BASIC_CONSUME_METHOD,
            amqp_basic_consume_t{.queue = AmqpBytes(channels_[number].queue),
                                 .consumer_tag = AmqpBytes(kConsumerTag)});
}

void Consumers::Execute(const CancelConsumer& command) {
  if (const amqp_channel_t number = NumberOf(command.epoch); number != 0) {
    out_.Send(number, AMQP_BASIC_CANCEL_METHOD, amqp_basic_cancel_t{AmqpBytes(kConsumerTag)});
  }
}

void Consumers::Execute(const SettleDeliveries& command) {
  const amqp_channel_t number = NumberOf(command.epoch);
  if (number == 0) return;
  if (command.action == SettleDeliveries::kRejectThisOne) {
    out_.Send(number, AMQP_BASIC_REJECT_METHOD, amqp_basic_reject_t{command.tag, /*requeue=*/0});
  } else if (command.action == SettleDeliveries::kAck) {
    out_.Send(number, AMQP_BASIC_ACK_METHOD, amqp_basic_ack_t{command.tag, /*multiple=*/1});
  }
  Channel& channel = channels_[number];
  for (; !channel.unsettled.empty() && channel.unsettled.front().first <= command.tag;
       channel.unsettled.pop_front()) {
    channel.unsettled_bytes -= channel.unsettled.front().second;
  }
}

void Consumers::Execute(const CloseConsumer& command) {
  const amqp_channel_t number = NumberOf(command.epoch);
  if (number == 0) return;
  channels_[number] = {.closing = true};
  out_.Send(number, AMQP_CHANNEL_CLOSE_METHOD, amqp_channel_close_t{AMQP_REPLY_SUCCESS});
}

absl::Status Consumers::OnFrame(const Frame& frame) {
  const auto found = channels_.find(frame.channel);
  if (found == channels_.end()) return Unexpected(frame);
  Channel& channel = found->second;
  if (frame.method == AMQP_CHANNEL_CLOSE_METHOD) {
    OnClose(frame);
  } else if (!channel.closing) {
    return frame.method != 0 ? OnMethod(channel, frame) : OnContent(channel, frame);
  } else if (frame.method == AMQP_CHANNEL_CLOSE_OK_METHOD) {
    channels_.erase(found);
  }
  return absl::OkStatus();
}

void Consumers::OnClose(const Frame& frame) {
  out_.Send(frame.channel, AMQP_CHANNEL_CLOSE_OK_METHOD, amqp_channel_close_ok_t{});
  const Channel& channel = channels_[frame.channel];
  // When two closes cross, the answer to ours is still to come.
  if (channel.closing) return;
  events_.emplace_back(
      ConsumerEnded{channel.epoch, std::string(View(frame.As<amqp_channel_close_t>().reply_text))});
  channels_.erase(frame.channel);
}

absl::Status Consumers::OnMethod(Channel& channel, const Frame& frame) {
  if (channel.delivery) return Unexpected(frame);
  switch (frame.method) {
    case AMQP_BASIC_DELIVER_METHOD: {
      const auto& deliver = frame.As<amqp_basic_deliver_t>();
      storage::InboxRecord& message =
          channel.delivery.emplace(channel.epoch, deliver.delivery_tag).message;
      channel.delivery->redelivered = deliver.redelivered != 0;
      *message.mutable_exchange() = View(deliver.exchange);
      *message.mutable_routing_key() = View(deliver.routing_key);
      break;
    }
    case AMQP_QUEUE_DECLARE_OK_METHOD: {
      const auto& queue = frame.As<amqp_queue_declare_ok_t>();
      events_.emplace_back(
          QueueInspected{channel.epoch, queue.message_count, queue.consumer_count});
      break;
    }
    case AMQP_BASIC_CANCEL_OK_METHOD:
      events_.emplace_back(ConsumerEnded{channel.epoch});
      break;
    case AMQP_BASIC_CANCEL_METHOD:
      events_.emplace_back(ConsumerEnded{
          channel.epoch, fmt::format("the broker cancelled the consumer of {}", channel.queue)});
      break;
    case AMQP_CHANNEL_OPEN_OK_METHOD:
    case AMQP_BASIC_QOS_OK_METHOD:
    case AMQP_BASIC_CONSUME_OK_METHOD:
      break;
    default:
      return Unexpected(frame);
  }
  return absl::OkStatus();
}

absl::Status Consumers::OnContent(Channel& channel, const Frame& frame) {
  if (!channel.delivery || (frame.type == AMQP_FRAME_BODY) != channel.missing_bytes.has_value()) {
    return Unexpected(frame);
  }
  storage::InboxRecord& message = channel.delivery->message;
  if (!channel.missing_bytes) {
    channel.missing_bytes = frame.body_size;
    channel.delivery->fault = ReadContentHeader(frame, message);
  } else if (frame.bytes.size() <= *channel.missing_bytes) {
    *channel.missing_bytes -= frame.bytes.size();
    if (!message.body_lost()) message.mutable_body()->append(frame.bytes);
  } else {
    return Unexpected(frame);
  }
  if (channel.missing_bytes > 0) return absl::OkStatus();

  const size_t bytes = message.ByteSizeLong();
  channel.unsettled.emplace_back(channel.delivery->tag, bytes);
  channel.unsettled_bytes += bytes;
  events_.emplace_back(*std::move(channel.delivery));
  channel.delivery.reset();
  channel.missing_bytes.reset();
  return absl::OkStatus();
}

}  // namespace rr
