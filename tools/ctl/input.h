// What send and put read. No more than one payload and one read is ever held.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "base/units.h"

namespace rr::ctl {

class Input {
 public:
  // With no path, standard input.
  static absl::StatusOr<Input> Open(const std::optional<std::string>& path);

  absl::StatusOr<std::string> ReadAll();

  // The next line that is not blank, without its ending, valid until the next call. Empty if no
  // whole line is there after `patience`, or if the input has ended.
  std::optional<std::string_view> NextLine(Duration patience);
  // Of the line last returned, from 1.
  uint64_t line_number() const { return line_number_; }
  // No more lines will come: the input is used up, or status() says what is wrong with it.
  bool ended() const { return !status_.ok() || (at_end_ && taken_ == buffer_.size()); }
  const absl::Status& status() const { return status_; }

 private:
  Input(Descriptor file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}
  // False if there was nothing to read.
  bool Read(Duration patience);
  std::string_view TakeLine(size_t end);

  Descriptor file_;
  std::string name_;
  std::string buffer_;
  size_t taken_ = 0;
  // The buffer has no newline from taken_ up to here.
  size_t searched_ = 0;
  bool at_end_ = false;
  uint64_t line_number_ = 0;
  absl::Status status_;
};

}  // namespace rr::ctl
