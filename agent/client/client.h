// The C++ client. docs/protocol.md says what each request means.
//
//   absl::StatusOr<rr::Client> agent = rr::Client::Connect("/run/rr.sock", "bank-a");
//   absl::StatusOr<rr::api::CommitReply> reply = agent->Commit(
//       rr::Transaction().Add("account/alice", -50, /*min=*/0).Send("bank", "transfer", body));
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>

#include "agent/client/pipeline.h"
#include "agent/client/transaction.h"
#include "agent/protocol/payload.h"

namespace rr {

// For one thread at a time. Each call waits for its reply.
//
// If the agent restarts, a call reconnects, for up to `patience`, and repeats its request if that
// is safe: it had not been sent, repeating it changes nothing, or it is a commit with an
// idempotency key. Otherwise the call fails with OUTCOME_UNKNOWN.
class Client {
 public:
  // Adds to the transaction what is to take effect with the ack. Throws to nack.
  using Handler = std::function<void(const api::Delivery&, Transaction&)>;

  // With no application, only status and the operator's requests can be made.
  static absl::StatusOr<Client> Connect(std::string socket_path, std::string application = "",
                                        Duration patience = std::chrono::seconds(30));

  absl::StatusOr<api::CommitReply> Commit(api::Commit commit);
  absl::StatusOr<api::CommitReply> Commit(const Transaction& transaction);
  absl::StatusOr<api::GetReply> Get(const std::string& key);
  absl::StatusOr<api::ScanReply> Scan(api::Scan scan);
  absl::Status Declare(api::Declare declare);
  absl::StatusOr<api::StatusReply> Status();

  absl::Status Subscribe(api::Subscribe subscribe);
  absl::Status Subscribe(const std::string& queue);
  absl::StatusOr<api::ReceiveReply> Receive(const std::string& queue, uint32_t max, Duration wait);
  absl::Status Nack(const api::Delivery& delivery, const std::string& error);
  absl::Status Extend(const api::Delivery& delivery, Duration lease);
  absl::Status Unsubscribe(const std::string& queue);

  // Hands each delivery to `handler`, and commits its transaction with the ack. A commit that is
  // refused is a nack. The handler may call this client, and sees the writes of earlier deliveries.
  // Returns after `stop`, or when the agent stays away.
  absl::Status Consume(const std::string& queue, const Handler& handler,
                       const std::stop_token& stop = {});

  // For the other requests.
  absl::StatusOr<api::Response> Call(api::Request request);

  // For pipelined requests, whose ids must not be UINT32_MAX.
  Pipeline& pipeline() { return pipeline_; }

 private:
  Client(std::string socket_path, std::string application, Duration patience, Pipeline pipeline);
  absl::StatusOr<api::Response> Try(const api::Request& request);

  std::string socket_path_;
  std::string application_;
  Duration patience_;
  Pipeline pipeline_;
};

}  // namespace rr
