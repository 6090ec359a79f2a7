#include "agent/link/wire.h"

#include <glog/logging.h>

#include <array>

#include "base/status.h"

namespace rr {
namespace {

// A frame's type, channel and size, and its end marker.
constexpr size_t kFrameHeadBytes = 7;
constexpr size_t kFrameOverhead = kFrameHeadBytes + 1;

// Returns the end of what it wrote.
template <class Unsigned>
char* PutBigEndian(char* out, Unsigned value) {
  for (size_t i = sizeof(value); i-- > 0;) *out++ = static_cast<char>(value >> (8 * i));
  return out;
}

}  // namespace

absl::Status Unexpected(const amqp_frame_t& frame) {
  const amqp_method_number_t method = MethodOf(frame);
  return Failure("the broker broke the protocol: it sent {} on channel {}",
                 method != 0 ? amqp_method_name(method) : "stray content", frame.channel);
}

void FrameWriter::SendMethod(amqp_channel_t channel, amqp_method_number_t id, void* method) {
  char* fields = PutBigEndian(scratch_.data(), id);
  const size_t head = fields - scratch_.data();
  const int size = amqp_encode_method(id, method, {scratch_.size() - head, fields});
  CHECK_GE(size, 0) << amqp_method_name(id) << ": " << amqp_error_string2(size);
  SendFrame(AMQP_FRAME_METHOD, channel, {scratch_.data(), head + size});
}

void FrameWriter::SendContent(amqp_channel_t channel, amqp_basic_properties_t properties,
                              std::string_view body) {
  char* fields = PutBigEndian<uint16_t>(scratch_.data(), AMQP_BASIC_CLASS);
  fields = PutBigEndian<uint16_t>(fields, 0);  // The unused "weight".
  fields = PutBigEndian<uint64_t>(fields, body.size());
  const size_t head = fields - scratch_.data();
  const int size =
      amqp_encode_properties(AMQP_BASIC_CLASS, &properties, {scratch_.size() - head, fields});
  CHECK_GE(size, 0) << "properties: " << amqp_error_string2(size);
  SendFrame(AMQP_FRAME_HEADER, channel, {scratch_.data(), head + size});

  const size_t piece = frame_max_ - kFrameOverhead;
  for (size_t sent = 0; sent < body.size(); sent += piece) {
    SendFrame(AMQP_FRAME_BODY, channel, body.substr(sent, piece));
  }
}

void FrameWriter::SendFrame(uint8_t type, amqp_channel_t channel, std::string_view payload) {
  std::array<char, kFrameHeadBytes> head{};
  PutBigEndian<uint32_t>(PutBigEndian(PutBigEndian(head.data(), type), channel), payload.size());
  output_.append(head.data(), head.size()).append(payload);
  output_.push_back(static_cast<char>(AMQP_FRAME_END));
}

FrameReader::FrameReader()
    : state_(CHECK_NOTNULL(amqp_new_connection()), amqp_destroy_connection) {}

absl::StatusOr<const amqp_frame_t*> FrameReader::Next(std::string_view& bytes) {
  while (!bytes.empty()) {
    // Without this the library keeps every frame that it has ever read.
    amqp_maybe_release_buffers(state_.get());
    const int used = amqp_handle_input(state_.get(), AmqpBytes(bytes), &frame_);
    if (used < 0) return Failure("what it sent is not AMQP 0-9-1: {}", amqp_error_string2(used));
    bytes.remove_prefix(used);
    if (frame_.frame_type != 0) return &frame_;
  }
  return nullptr;
}

absl::Status FrameReader::AllowFullFrames() {
  const int result = amqp_tune_connection(state_.get(), 0, kFrameMax, 0);
  return result == AMQP_STATUS_OK ? absl::OkStatus() : Failure("{}", amqp_error_string2(result));
}

}  // namespace rr
