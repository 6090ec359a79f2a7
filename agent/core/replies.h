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
  api::Response& Add(ClientId client, uint32_t request_id) {
    auto* response = google::protobuf::Arena::CreateMessage<api::Response>(&arena_);
    response->set_id(request_id);
    waiting_.emplace_back(client, response);
    return *response;
  }

  // Call once the response is filled in. Returns its size.
  size_t Count(const api::Response& response) {
    const size_t size = response.ByteSizeLong();
    bytes_ += size;
    return size;
  }

  size_t size() const { return waiting_.size(); }
  size_t bytes() const { return bytes_; }

  // Replaces each reply with an error: any of them may rest on what did not reach the disk.
  void Fail(const absl::Status& cause, bool maybe_written) {
    for (auto& [client, response] : waiting_) {
      const bool unknown = maybe_written && (response->has_commit() || response->has_declare());
      *response->mutable_error() =
          MakeError(unknown ? api::Error::OUTCOME_UNKNOWN : api::Error::UNAVAILABLE,
                    "the store failed: {}", Reason(cause));
    }
  }

  void Release(Effects& effects) {
    if (waiting_.empty()) return;
    for (const auto& [client, response] : waiting_) effects.Reply(client, *response);
    waiting_.clear();
    arena_.Reset();
    bytes_ = 0;
  }

 private:
  std::vector<char> first_block_ = std::vector<char>(64 * kKiB);
  google::protobuf::Arena arena_{first_block_.data(), first_block_.size()};
  std::vector<std::pair<ClientId, api::Response*>> waiting_;
  size_t bytes_ = 0;
};

}  // namespace rr
