#include "agent/protocol/framing.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "agent/protocol/json.h"
#include "agent/protocol/wire_check.h"
#include "base/units.h"

namespace rr {
namespace {

constexpr size_t kLengthBytes = sizeof(uint32_t);
constexpr size_t kMinBufferBytes = 4 * kKiB;
constexpr size_t kBusyBufferBytes = 256 * kKiB;

MaybeError DecodeProtobuf(std::string_view wire, api::Request& request) {
  MaybeError error = CheckRequestWire(wire);
  if (!error && !request.ParseFromArray(wire.data(), static_cast<int>(wire.size()))) {
    error = InvalidArgument("the request is not valid Protobuf");
  }
  if (error) request.set_id(IdInWire(wire));
  return error;
}

}  // namespace

void AppendFrame(Framing framing, const google::protobuf::Message& message, std::string& out) {
  if (framing == Framing::kJsonLines) {
    AppendJson(message, out);
    out.push_back('\n');
    return;
  }
  const size_t start = out.size();
  out.append(kLengthBytes, '\0');
  message.AppendToString(&out);
  const uint32_t length = htonl(out.size() - start - kLengthBytes);
  std::memcpy(&out[start], &length, kLengthBytes);
}

MaybeError DecodeRequest(Framing framing, std::string_view frame, api::Request& request) {
  return framing == Framing::kJsonLines ? ReadJson(frame, request) : DecodeProtobuf(frame, request);
}

std::span<char> FrameSplitter::Space() {
  const size_t kept = end_ - begin_;
  // Sized by what has come, never by what a length prefix claims.
  size_t size = std::max(buffer_.size(), kMinBufferBytes);
  if (kept == size) {
    size = std::min(size * 2, max_frame_bytes_ + kBusyBufferBytes);
  } else if (end_ == size && size < kBusyBufferBytes) {
    size *= 2;
  } else if (!is_in_large_frame()) {
    size = std::min(size, kBusyBufferBytes);
  }
  if (size != buffer_.size()) {
    std::vector<char> resized(size);
    unread().copy(resized.data(), kept);
    buffer_ = std::move(resized);
  } else if (begin_ > 0) {
    std::memmove(buffer_.data(), unread().data(), kept);
  }
  begin_ = 0;
  end_ = kept;
  // So that what is left after a large frame is never itself large.
  return std::span(buffer_).subspan(end_, std::min(size - end_, kBusyBufferBytes));
}

bool FrameSplitter::is_in_large_frame() const { return end_ - begin_ >= kBusyBufferBytes; }

std::string_view FrameSplitter::Take(size_t bytes) {
  const std::string_view taken = unread().substr(0, bytes);
  begin_ += taken.size();
  searched_ = 0;
  return taken;
}

std::optional<FrameSplitter::Frame> FrameSplitter::Next() {
  if (!framing_) DetectFraming();
  if (!framing_) return std::nullopt;
  return *framing_ == Framing::kJsonLines ? NextLine() : NextPrefixed();
}

void FrameSplitter::DetectFraming() {
  if (unread().starts_with(kPreamble)) {
    framing_ = Framing::kProtobuf;
    Take(kPreamble.size());
  } else if (finished_ || !kPreamble.starts_with(unread())) {
    framing_ = Framing::kJsonLines;
  }
}

std::optional<FrameSplitter::Frame> FrameSplitter::NextLine() {
  while (!unread().empty()) {
    const size_t newline = unread().find('\n', searched_);
    const bool whole = newline != std::string_view::npos;
    const size_t size = whole ? newline : unread().size();
    if (!whole && !finished_ && !skipping_line_ && size <= max_frame_bytes_) {
      searched_ = size;
      break;
    }
    const std::string_view line = Take(size + 1).substr(0, size);
    const bool too_large = skipping_line_ || size > max_frame_bytes_;
    if (std::exchange(skipping_line_, too_large && !whole)) continue;
    if (too_large) {
      return Frame{.error = MakeError(api::Error::TOO_LARGE,
                                      "the request is longer than the limit of {} bytes",
                                      max_frame_bytes_)};
    }
    if (line.find_first_not_of(" \t\r") != std::string_view::npos) return Frame{line};
  }
  return std::nullopt;
}

std::optional<FrameSplitter::Frame> FrameSplitter::NextPrefixed() {
  skipping_bytes_ -= Take(skipping_bytes_).size();
  if (unread().size() >= kLengthBytes) {
    uint32_t length = 0;
    std::memcpy(&length, unread().data(), kLengthBytes);
    length = ntohl(length);
    if (MaybeError error = CheckLimit("the request", length, max_frame_bytes_)) {
      Take(kLengthBytes);
      skipping_bytes_ = length;
      return Frame{.error = std::move(error)};
    }
    if (unread().size() >= kLengthBytes + length) {
      return Frame{Take(kLengthBytes + length).substr(kLengthBytes)};
    }
  }
  if (!finished_ || unread().empty()) return std::nullopt;
  return Frame{.error = InvalidArgument("the connection closed {} bytes into a request",
                                        Take(unread().size()).size())};
}

}  // namespace rr
