#include "agent/core/sending/window.h"

#include <glog/logging.h>

#include <iterator>
#include <utility>

namespace rr {

void Window::Add(InFlight message) {
  bytes_ += message.wire_bytes();
  CHECK(tag_by_place_.emplace(message.place, ++last_tag_).second) << "published twice at once";
  if (message.from_lane) from_lanes_.insert(message.slot);
  by_tag_.emplace_hint(by_tag_.end(), last_tag_, std::move(message));
}

void Window::MarkReturned(uint64_t serial, std::string reason) {
  // Returns come in the order of publishing, so the search ends near the front.
  for (auto& [tag, message] : by_tag_) {
    if (message.slot.serial == serial) {
      message.returned = std::move(reason);
      return;
    }
  }
}

std::optional<InFlight> Window::TakeConfirmed(uint64_t tag, bool multiple) {
  const auto entry = multiple ? by_tag_.begin() : by_tag_.find(tag);
  if (entry == by_tag_.end() || entry->first > tag) return std::nullopt;
  InFlight message = std::move(entry->second);
  by_tag_.erase(entry);
  tag_by_place_.erase(message.place);
  from_lanes_.erase(message.slot);
  bytes_ -= message.wire_bytes();
  return message;
}

std::vector<InFlight> Window::TakeAll() {
  std::vector<InFlight> messages;
  messages.reserve(size());
  for (auto& [tag, message] : by_tag_) messages.push_back(std::move(message));
  *this = Window();
  return messages;
}

std::optional<Window::Span> Window::SpanOf(storage::LineId line) const {
  const auto first = tag_by_place_.lower_bound({line, 0});
  if (first == tag_by_place_.end() || first->first.line != line) return std::nullopt;
  const auto last = std::prev(tag_by_place_.upper_bound({line, UINT64_MAX}));
  return Span{by_tag_.at(first->second), by_tag_.at(last->second)};
}

std::vector<const InFlight*> Window::MessagesOf(storage::LineId line) const {
  std::vector<const InFlight*> messages;
  for (auto entry = tag_by_place_.lower_bound({line, 0});
       entry != tag_by_place_.end() && entry->first.line == line; ++entry) {
    messages.push_back(&by_tag_.at(entry->second));
  }
  return messages;
}

std::optional<uint64_t> Window::Oldest(uint32_t lane) const {
  const auto oldest = from_lanes_.lower_bound({lane, 0});
  if (oldest == from_lanes_.end() || oldest->lane != lane) return std::nullopt;
  return oldest->serial;
}

}  // namespace rr
