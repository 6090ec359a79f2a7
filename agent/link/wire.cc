#include "agent/link/wire.h"

#include <glog/logging.h>

#include <array>
#include <utility>

#include "base/status.h"

namespace rr {
namespace {

// A frame's type, channel and size, and its end marker.
constexpr size_t kFrameHeadBytes = 7;
constexpr size_t kFrameOverhead = kFrameHeadBytes + 1;

// The broker does not split a content header, however large its own additions make it.
constexpr size_t kLargestFrame = 16 << 20;
// rabbitmq-c decodes nested tables by recursion, so their size is what bounds the stack.
constexpr size_t kLargestDecodedFrame = kFrameMax + 8192;
constexpr size_t kPoolPageBytes = 16384;

absl::Status NotAmqp() { return Failure("the other end does not speak AMQP 0-9-1"); }

template <class Unsigned>
Unsigned GetBigEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes.substr(0, sizeof(Unsigned))) {
    value = value << 8 | static_cast<uint8_t>(byte);
  }
  return static_cast<Unsigned>(value);
}

// At least the size of the frame that starts with these bytes, and exact once they hold its head.
uint64_t SizeOfFrame(std::string_view start) {
  if (start.size() < kFrameHeadBytes) return kFrameOverhead;
  return uint64_t{GetBigEndian<uint32_t>(start.substr(3))} + kFrameOverhead;
}

// Returns the end of what it wrote.
template <class Unsigned>
char* PutBigEndian(char* out, Unsigned value) {
  for (size_t i = sizeof(value); i-- > 0;) *out++ = static_cast<char>(value >> (8 * i));
  return out;
}

}  // namespace

absl::Status Unexpected(const Frame& frame) {
  return Failure("the broker broke the protocol: it sent {} on channel {}",
                 frame.method != 0 ? amqp_method_name(frame.method) : "stray content",
                 frame.channel);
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

FrameReader::FrameReader() { init_amqp_pool(&pool_, kPoolPageBytes); }
FrameReader::~FrameReader() { empty_amqp_pool(&pool_); }

absl::StatusOr<const Frame*> FrameReader::Next(std::string_view& bytes) {
  if (std::exchange(partial_is_spent_, false)) partial_.clear();
  if (partial_.empty() && SizeOfFrame(bytes) <= bytes.size()) {
    const std::string_view whole = bytes.substr(0, SizeOfFrame(bytes));
    bytes.remove_prefix(whole.size());
    RR_RETURN_IF_ERROR(Decode(whole));
    return &frame_;
  }
  while (partial_.size() < SizeOfFrame(partial_)) {
    if (SizeOfFrame(partial_) > kLargestFrame) return NotAmqp();
    if (bytes.empty()) return nullptr;
    const std::string_view piece = bytes.substr(0, SizeOfFrame(partial_) - partial_.size());
    partial_.append(piece);
    bytes.remove_prefix(piece.size());
  }
  partial_is_spent_ = true;
  RR_RETURN_IF_ERROR(Decode(partial_));
  return &frame_;
}

absl::Status FrameReader::Decode(std::string_view whole) {
  constexpr size_t kContentHeadBytes = 12;
  if (static_cast<uint8_t>(whole.back()) != AMQP_FRAME_END) return NotAmqp();
  recycle_amqp_pool(&pool_);
  frame_ = {GetBigEndian<uint8_t>(whole), GetBigEndian<uint16_t>(whole.substr(1))};
  const std::string_view payload = whole.substr(kFrameHeadBytes, whole.size() - kFrameOverhead);

  if (frame_.type == AMQP_FRAME_METHOD && payload.size() >= sizeof(frame_.method) &&
      payload.size() <= kLargestDecodedFrame) {
    frame_.method = GetBigEndian<uint32_t>(payload);
    const int result = amqp_decode_method(
        frame_.method, &pool_, AmqpBytes(payload.substr(sizeof(frame_.method))), &frame_.fields);
    return result < 0 ? NotAmqp() : absl::OkStatus();
  }
  if (frame_.type == AMQP_FRAME_HEADER && payload.size() >= kContentHeadBytes + 2) {
    frame_.body_size = GetBigEndian<uint64_t>(payload.substr(4));
    frame_.bytes = payload.substr(kContentHeadBytes);
    void* decoded = nullptr;
    if (payload.size() <= kLargestDecodedFrame &&
        amqp_decode_properties(AMQP_BASIC_CLASS, &pool_, AmqpBytes(frame_.bytes), &decoded) >= 0) {
      frame_.properties = static_cast<const amqp_basic_properties_t*>(decoded);
    }
    return absl::OkStatus();
  }
  frame_.bytes = payload;
  const bool known = frame_.type == AMQP_FRAME_BODY || frame_.type == AMQP_FRAME_HEARTBEAT;
  return known ? absl::OkStatus() : NotAmqp();
}

}  // namespace rr
