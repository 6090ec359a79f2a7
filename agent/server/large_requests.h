// Lets only a few clients at a time be in the middle of a large request, so that the memory for
// requests does not grow with the number of clients.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <utility>

namespace rr {

class LargeRequests {
 public:
  // A client's turn lasts as long as it keeps this.
  using Permit = std::shared_ptr<void>;
  using Grant = std::function<void(Permit)>;

  // Calls `grant` now or later, first come first served.
  void Ask(Grant grant) {
    waiting_.push_back(std::move(grant));
    Serve();
  }

  bool has_waiters() const { return !waiting_.empty(); }
  // For shutting down: permits that end from now on are passed to nobody.
  void Close() { waiting_.clear(); }

 private:
  void Serve() {
    while (free_ > 0 && !waiting_.empty()) {
      --free_;
      const Grant grant = std::move(waiting_.front());
      waiting_.pop_front();
      grant(Permit(this, [](LargeRequests* self) {
        ++self->free_;
        self->Serve();
      }));
    }
  }

  size_t free_ = 2;
  std::deque<Grant> waiting_;
};

}  // namespace rr
