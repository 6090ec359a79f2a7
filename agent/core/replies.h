// The replies that wait for a turn's batch.
#pragma once

#include <google/protobuf/arena.h>

#include <utility>
#include <vector>

#include "agent/core/core.h"
#include "agent/protocol/errors.h"
#include "base/status.h"

namespace rr {

class Replies {
 public:
  // Lives until Release.
  api::Response& New(uint32_t request_id) {
    auto* response = google::protobuf::Arena::CreateMessage<api::Response>(&arena_);
    response->set_id(request_id);
    used_ = true;
    return *response;
  }

  // Takes a response from New, once it is filled in. Returns its size.
  size_t Add(ClientId client, api::Response& response) {
    waiting_.emplace_back(client, &response);
    const size_t size = response.ByteSizeLong();
    bytes_ += size;
    return size;
  }

  // What was built of a reply keeps its memory until Release, so it is counted too.
  void Replace(api::Response& response, api::Error error) {
    bytes_ += response.ByteSizeLong();
    *response.mutable_error() = std::move(error);
  }

  // This bounds a turn's memory, and how long its first request waits for its last.
  bool full() const { return waiting_.size() >= 4096 || bytes_ >= 2 * kMiB; }

  // Replaces each reply with an error: any of them may rest on what did not reach the disk.
  void Fail(const absl::Status& cause, bool maybe_written) {
    for (auto& [client, response] : waiting_) {
      if (response->has_hello()) continue;
      const bool changed_nothing = response->has_error() || response->has_get() ||
                                   response->has_scan() || response->has_status() ||
                                   response->has_receive();
      Replace(*response, MakeError(maybe_written && !changed_nothing ? api::Error::OUTCOME_UNKNOWN
                                                                     : api::Error::UNAVAILABLE,
                                   "the store failed: {}", Reason(cause)));
    }
  }

  void Release(Effects& effects) {
    if (!std::exchange(used_, false)) return;
    for (const auto& [client, response] : waiting_) effects.Reply(client, *response);
    waiting_.clear();
    arena_.Reset();
    bytes_ = 0;
  }

 private:
  std::vector<char> first_block_ = std::vector<char>(64 * kKiB);
  google::protobuf::Arena arena_{first_block_.data(), first_block_.size()};
  bool used_ = false;
  std::vector<std::pair<ClientId, api::Response*>> waiting_;
  size_t bytes_ = 0;
};

}  // namespace rr
