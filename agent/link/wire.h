// AMQP frames to and from bytes. rabbitmq-c does the encoding and none of the I/O: its own can
// block for ever, and makes three sends for each message.
#pragma once

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#else
#include <amqp.h>
#endif

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace rr {

// Headers cannot span frames, so the agent always asks for RabbitMQ's largest.
inline constexpr uint32_t kFrameMax = 131072;

// Both borrow.
inline amqp_bytes_t AmqpBytes(std::string_view text) {
  return {text.size(), const_cast<char*>(text.data())};
}
inline std::string_view View(amqp_bytes_t bytes) {
  return {static_cast<const char*>(bytes.bytes), bytes.len};
}

// The frame's method id, or 0 if it is not a method.
inline amqp_method_number_t MethodOf(const amqp_frame_t& frame) {
  return frame.frame_type == AMQP_FRAME_METHOD ? frame.payload.method.id : 0;
}
template <class Method>
const Method& As(const amqp_frame_t& frame) {
  return *static_cast<const Method*>(frame.payload.method.decoded);
}

// For a frame that the protocol does not allow here.
absl::Status Unexpected(const amqp_frame_t& frame);

// Everything given to it must fit a frame, which the core checks before it accepts anything.
class FrameWriter {
 public:
  template <class Method>
  void Send(amqp_channel_t channel, amqp_method_number_t id, Method method) {
    SendMethod(channel, id, &method);
  }
  void SendContent(amqp_channel_t channel, amqp_basic_properties_t properties,
                   std::string_view body);
  void SendHeartbeat() { SendFrame(AMQP_FRAME_HEARTBEAT, 0, {}); }

  void set_frame_max(uint32_t frame_max) { frame_max_ = frame_max; }
  // The bytes that wait to be written.
  std::string& output() { return output_; }

 private:
  void SendMethod(amqp_channel_t channel, amqp_method_number_t id, void* method);
  void SendFrame(uint8_t type, amqp_channel_t channel, std::string_view payload);

  uint32_t frame_max_ = kFrameMax;
  std::vector<char> scratch_ = std::vector<char>(kFrameMax);
  std::string output_;
};

class FrameReader {
 public:
  FrameReader();

  // Consumes `bytes` up to the end of a frame. Null when they run out first. The frame is valid
  // until the next call.
  absl::StatusOr<const amqp_frame_t*> Next(std::string_view& bytes);

  // Call once connection.tune has been dealt with.
  absl::Status AllowFullFrames();

 private:
  std::unique_ptr<amqp_connection_state_t_, int (*)(amqp_connection_state_t)> state_;
  amqp_frame_t frame_{};
};

}  // namespace rr
