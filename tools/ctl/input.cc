#include "tools/ctl/input.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <array>

#include "agent/protocol/limits.h"
#include "base/status.h"
#include "base/text.h"

namespace rr::ctl {
namespace {

// With what TakeLine strips.
constexpr size_t kLongestLine = kByteOrderMark.size() + limits::kPayloadBytes + 1;

absl::Status TooLarge(std::string_view what) {
  return Invalid("{} is over the limit of {}", what, FormatSize(limits::kPayloadBytes));
}

}  // namespace

absl::StatusOr<Input> Input::Open(const std::optional<std::string>& path) {
  const std::string name = path.value_or("standard input");
  Descriptor file(path ? open(path->c_str(), O_RDONLY | O_NOCTTY) : dup(STDIN_FILENO));
  if (!file) return SystemError("cannot read {}", name);
  return Input(std::move(file), name);
}

bool Input::Read(Duration patience) {
  pollfd ready{file_.get(), POLLIN};
  if (poll(&ready, 1, static_cast<int>(patience.count())) <= 0) return false;
  std::array<char, 64 * kKiB> chunk;
  const ssize_t bytes = read(file_.get(), chunk.data(), chunk.size());
  if (bytes < 0) {
    if (errno != EINTR && errno != EAGAIN) status_ = SystemError("cannot read {}", name_);
    return false;
  }
  at_end_ = bytes == 0;
  searched_ -= taken_;
  buffer_.erase(0, std::exchange(taken_, 0)).append(chunk.data(), bytes);
  return true;
}

absl::StatusOr<std::string> Input::ReadAll() {
  while (!at_end_) {
    Read(Duration(-1));
    RR_RETURN_IF_ERROR(status_);
    if (buffer_.size() > limits::kPayloadBytes) return TooLarge(name_);
  }
  return std::move(buffer_);
}

std::optional<std::string_view> Input::NextLine(Duration patience) {
  // One read at most, so that a flood of blank lines holds nothing up.
  for (bool has_read = false; !ended();) {
    searched_ = std::min(buffer_.find('\n', searched_), buffer_.size());
    if (searched_ < buffer_.size() || at_end_ || searched_ - taken_ > kLongestLine) {
      const std::string_view line = TakeLine(searched_);
      if (status_.ok() && line.find_first_not_of(" \t") != std::string_view::npos) return line;
    } else if (std::exchange(has_read, true) || !Read(patience)) {
      break;
    }
  }
  return std::nullopt;
}

std::string_view Input::TakeLine(size_t end) {
  std::string_view line(&buffer_[taken_], end - taken_);
  taken_ = searched_ = std::min(end + 1, buffer_.size());
  if (++line_number_ == 1 && line.starts_with(kByteOrderMark)) {
    line.remove_prefix(kByteOrderMark.size());
  }
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.size() > limits::kPayloadBytes) {
    status_ = TooLarge(fmt::format("line {}", line_number_));
  } else if (line.find('\0') != std::string_view::npos) {
    status_ = Invalid(
        "line {} has a NUL byte; convert UTF-16 to UTF-8, and send binary data "
        "without --lines",
        line_number_);
  } else if (line.find('\r') != std::string_view::npos) {
    status_ = Invalid("line {} has a CR inside it; lines must end in LF or CRLF", line_number_);
  }
  return line;
}

}  // namespace rr::ctl
