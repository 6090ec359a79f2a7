// The two ways that requests and responses are laid out on the socket.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/protocol/errors.h"

namespace rr {

enum class Framing : uint8_t { kJsonLines, kProtobuf };

// A client that opens with this speaks Protobuf, each message behind a 32-bit big-endian length.
inline constexpr std::string_view kPreamble{"\0RR1", 4};

void AppendFrame(Framing framing, const google::protobuf::Message& message, std::string& out);

// Fills `request` from one frame. After an error only its id is meaningful, and that may be 0.
MaybeError DecodeRequest(Framing framing, std::string_view frame, api::Request& request);

// Cuts a stream into frames. It keeps no more than one frame and one read, and passes over a frame
// that is too large without keeping it.
class FrameSplitter {
 public:
  struct Frame {
    // Valid until the next call.
    std::string_view bytes;
    MaybeError error;
  };

  // With no `framing`, the first bytes decide it.
  explicit FrameSplitter(size_t max_frame_bytes, std::optional<Framing> framing = std::nullopt)
      : max_frame_bytes_(max_frame_bytes), framing_(framing) {}

  // Read into Space(), then say how much came.
  std::span<char> Space();
  void Filled(size_t bytes) { end_ += bytes; }
  // Whether the next Space() will take more memory than a busy connection usually does.
  bool is_in_large_frame() const;
  // No more will come, so what is left over is a last line or an error.
  void Finish() { finished_ = true; }

  std::optional<Frame> Next();

  Framing framing() const { return framing_.value_or(Framing::kJsonLines); }

 private:
  std::string_view unread() const { return {buffer_.data() + begin_, end_ - begin_}; }
  std::string_view Take(size_t bytes);
  void DetectFraming();
  std::optional<Frame> NextLine();
  std::optional<Frame> NextPrefixed();

  size_t max_frame_bytes_;
  std::optional<Framing> framing_;
  std::vector<char> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool finished_ = false;
  // How much of the unread bytes is known to hold no newline.
  size_t searched_ = 0;
  // What is still to come of a frame that was too large.
  bool skipping_line_ = false;
  size_t skipping_bytes_ = 0;
};

}  // namespace rr
