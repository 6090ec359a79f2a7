// One connection to the agent, on which any number of requests can be under way.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/client/errors.h"
#include "agent/protocol/framing.h"
#include "base/descriptor.h"

namespace rr {

// For one thread at a time. It never reconnects. The agent's errors stay inside the responses.
class Pipeline {
 public:
  // With no application, only status and the operator's requests can be made.
  static absl::StatusOr<Pipeline> Connect(const std::string& socket_path,
                                          const std::string& application);

  // Requests gather until there are 8 KiB of them, until Flush, or until a reply is waited for.
  absl::Status Send(const api::Request& request);
  absl::Status Flush();
  // Replies come in the order of their requests, but for a receive that waits. With `id`, the other
  // replies are kept for later calls.
  absl::StatusOr<api::Response> NextReply(std::optional<uint32_t> id = std::nullopt);

  size_t unanswered() const { return unanswered_; }
  bool is_lost() const { return !socket_; }

 private:
  explicit Pipeline(Descriptor socket);
  bool ParseReply();
  absl::Status Read();
  absl::Status Lose(std::string_view why);

  Descriptor socket_;
  std::string output_;
  FrameSplitter input_;
  std::deque<api::Response> replies_;
  size_t unanswered_ = 0;
  // Whether the agent can have seen any request that is unanswered.
  bool exposed_ = false;
  absl::Status lost_;
};

}  // namespace rr
