// AMQP frames to and from bytes. rabbitmq-c does the encoding and none of the I/O: its own can
// block for ever, and makes three sends for each message.
#pragma once

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#else
#include <amqp.h>
#endif

#include <cstdint>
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

struct Frame {
  template <class Method>
  const Method& As() const {
    return *static_cast<const Method*>(fields);
  }

  uint8_t type = 0;
  amqp_channel_t channel = 0;
  // 0 unless it is a method.
  amqp_method_number_t method = 0;
  void* fields = nullptr;
  // Of a content header. No properties means that they could not be decoded.
  uint64_t body_size = 0;
  const amqp_basic_properties_t* properties = nullptr;
  // A piece of a body, or a content header's properties as they came.
  std::string_view bytes;
};

// For a frame that the protocol does not allow here.
absl::Status Unexpected(const Frame& frame);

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

// Frames are cut here, not by amqp_handle_input, which gives up on the whole connection over one
// message's headers. That message would then come again for ever.
class FrameReader {
 public:
  FrameReader();
  FrameReader(const FrameReader&) = delete;
  FrameReader& operator=(const FrameReader&) = delete;
  ~FrameReader();

  // Consumes `bytes` up to the end of a frame. Null when they run out first. The frame is valid
  // until the next call, and no longer than `bytes`.
  absl::StatusOr<const Frame*> Next(std::string_view& bytes);

 private:
  absl::Status Decode(std::string_view whole);

  // The start of a frame that has not all come.
  std::string partial_;
  bool partial_is_spent_ = false;
  amqp_pool_t pool_{};
  Frame frame_;
};

}  // namespace rr
