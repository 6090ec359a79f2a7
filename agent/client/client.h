// The C++ client. docs/protocol.md says what each request means.
//
//   absl::StatusOr<rr::Client> agent = rr::Client::Connect("/run/rr.sock", "bank-a");
//   absl::StatusOr<rr::api::CommitReply> reply = agent->Commit(
//       rr::Transaction().Add("account/alice", -50, /*min=*/0).Send("bank", "transfer", body));
#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "absl/status/statusor.h"
#include "agent/client/transaction.h"
#include "agent/protocol/api.pb.h"
#include "agent/protocol/framing.h"
#include "agent/protocol/payload.h"
#include "base/descriptor.h"

namespace rr {

// The agent's error inside a status from Client. A lost connection is OUTCOME_UNKNOWN if a request
// had been sent, and UNAVAILABLE if not.
api::Error ErrorOf(const absl::Status& status);

// One connection, for one thread at a time.
class Client {
 public:
  // With no application, only Status can be called.
  static absl::StatusOr<Client> Connect(const std::string& socket_path,
                                        const std::string& application = "");

  // Each waits for its reply. Do not mix them with replies still due from Send.
  absl::StatusOr<api::CommitReply> Commit(api::Commit commit);
  absl::StatusOr<api::CommitReply> Commit(const Transaction& transaction);
  absl::StatusOr<api::GetReply> Get(const std::string& key);
  absl::StatusOr<api::ScanReply> Scan(api::Scan scan);
  absl::Status Declare(api::Declare declare);
  absl::StatusOr<api::StatusReply> Status();
  absl::StatusOr<api::Response> Call(const api::Request& request);

  // Pipelining: Send any number of requests, then take their replies, in order. Requests gather
  // until Flush, or until NextReply has to wait. The agent's errors stay inside the responses.
  absl::Status Send(const api::Request& request);
  absl::Status Flush();
  absl::StatusOr<api::Response> NextReply();

 private:
  explicit Client(Descriptor socket);
  absl::Status Read();
  absl::Status Lose(std::string_view why);

  Descriptor socket_;
  std::string output_;
  FrameSplitter input_;
  std::deque<api::Response> replies_;
  size_t unanswered_ = 0;
  absl::Status lost_;
};

}  // namespace rr
