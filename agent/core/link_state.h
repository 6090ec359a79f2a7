// How the outbound link stands, for `status`.
#pragma once

#include "agent/core/link_messages.h"
#include "agent/protocol/api.pb.h"
#include "base/text.h"
#include "base/units.h"

namespace rr {

class LinkState {
 public:
  LinkState(bool has_broker, Duration now) : since_(now) {
    status_.set_state(has_broker ? api::LinkStatus::DOWN : api::LinkStatus::NO_BROKER);
  }

  void Note(Duration now, const LinkEvent& event) {
    const api::LinkStatus::State before = status_.state();
    if (const auto* up = std::get_if<LinkUp>(&event)) {
      status_.set_state(api::LinkStatus::UP);
      status_.set_broker(Printable(up->broker));
    } else if (const auto* down = std::get_if<LinkDown>(&event)) {
      status_.set_state(api::LinkStatus::DOWN);
      status_.set_broker(Printable(down->broker));
      status_.set_last_error(Printable(down->error));
    } else if (const auto* alarm = std::get_if<LinkBlocked>(&event)) {
      status_.set_state(alarm->blocked ? api::LinkStatus::BLOCKED : api::LinkStatus::UP);
      if (alarm->blocked) status_.set_last_error(Printable(alarm->reason));
    }
    if (status_.state() != before) since_ = now;
  }

  void Report(Duration now, Traffic traffic, api::LinkStatus& status) const {
    status = status_;
    status.set_state_seconds((now - since_) / std::chrono::seconds(1));
    status.set_bytes_sent(traffic.sent);
    status.set_bytes_received(traffic.received);
  }

 private:
  api::LinkStatus status_;
  Duration since_;
};

}  // namespace rr
