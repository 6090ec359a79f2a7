// Which messages must be published alone.
//
// A missing exchange, a missing permission or an oversized body makes the broker close the channel
// without saying over which message, and every other unconfirmed one must then be sent again. So a
// message that might do this is tried with nothing else in flight.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "base/units.h"
#include "storage/records.pb.h"

namespace rr {

class Trials {
 public:
  bool IsNeededFor(const storage::OutboxRecord& message) const {
    return suspects_ > 0 || message.body().size() > trusted_bytes_ ||
           !trusted_exchanges_.contains(message.exchange());
  }

  bool under_way() const { return trial_.has_value(); }

  void Begin(const storage::OutboxRecord& message) {
    trial_ = {message.exchange(), message.body().size()};
  }

  // The broker answered, and left the channel open.
  void Pass() {
    if (!trial_) return;
    if (trusted_exchanges_.size() == kMaxTrustedExchanges) trusted_exchanges_.clear();
    trusted_exchanges_.insert(std::move(trial_->exchange));
    // Some slack, or slowly growing bodies would each need a trial.
    trusted_bytes_ = std::max(trusted_bytes_, trial_->bytes + trial_->bytes / 8);
    suspects_ -= std::min<size_t>(suspects_, 1);
    trial_.reset();
  }

  void Abandon() { trial_.reset(); }

  // The channel was closed over one of this many messages.
  void Suspect(size_t messages) { suspects_ = messages; }

  // The channel was closed over this message.
  void Convict(const storage::OutboxRecord& message, bool for_its_size) {
    suspects_ = 0;
    if (!for_its_size) {
      trusted_exchanges_.erase(message.exchange());
    } else if (!message.body().empty()) {
      trusted_bytes_ = std::min(trusted_bytes_, message.body().size() - 1);
    }
  }

 private:
  static constexpr size_t kMaxTrustedExchanges = 4096;

  struct Trial {
    std::string exchange;
    size_t bytes = 0;
  };

  std::optional<Trial> trial_;
  size_t suspects_ = 0;
  absl::flat_hash_set<std::string> trusted_exchanges_;
  size_t trusted_bytes_ = kKiB;
};

}  // namespace rr
