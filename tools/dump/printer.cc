#include "tools/dump/printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "agent/protocol/json.h"
#include "base/text.h"

namespace rr::dump {
namespace {

constexpr size_t kLinesAtATime = 256;

}  // namespace

void Printer::Json(const google::protobuf::Message& row) {
  buffer_.clear();
  AppendJson(row, buffer_);
  buffer_.push_back('\n');
  // A failure sets the stream's error flag, which decides the exit status.
  static_cast<void>(std::fwrite(buffer_.data(), 1, buffer_.size(), stdout));
}

void Printer::Line(Cells cells) {
  widths_.resize(std::max(widths_.size(), cells.size()));
  for (size_t i = 0; i < cells.size(); ++i) {
    cells[i] = cells[i].empty() ? "-" : Printable(cells[i]);
    widths_[i] = std::max(widths_[i], cells[i].size());
  }
  gathered_.push_back(std::move(cells));
  if (gathered_.size() == kLinesAtATime) PrintGathered();
}

void Printer::PrintGathered() {
  buffer_.clear();
  for (const Cells& cells : gathered_) {
    for (size_t i = 0; i + 1 < cells.size(); ++i) {
      fmt::format_to(std::back_inserter(buffer_), "{:<{}}  ", cells[i], widths_[i]);
    }
    buffer_.append(cells.back()).push_back('\n');
  }
  gathered_.clear();
  static_cast<void>(std::fwrite(buffer_.data(), 1, buffer_.size(), stdout));
}

}  // namespace rr::dump
