#include "agent/client/client.h"

#include <google/protobuf/util/time_util.h>

#include <thread>
#include <utility>

#include "base/status.h"

namespace rr {
namespace {

using google::protobuf::util::TimeUtil;

constexpr uint32_t kCallId = UINT32_MAX;
constexpr Duration kReconnectDelay{50};

bool IsRepeatable(const api::Request& request) {
  if (request.has_commit()) return !request.commit().idempotency_key().empty();
  // An operator's request would answer differently the second time.
  return !request.has_retry() && !request.has_skip() && !request.has_release() &&
         !request.has_backup();
}

template <class Reply>
absl::StatusOr<Reply> Unwrap(absl::StatusOr<api::Response> response,
                             Reply* (api::Response::*field)()) {
  RR_RETURN_IF_ERROR(response.status());
  return std::move(*((*response).*field)());
}

}  // namespace

Client::Client(std::string socket_path, std::string application, Duration patience,
               Pipeline pipeline)
    : socket_path_(std::move(socket_path)),
      application_(std::move(application)),
      patience_(patience),
      pipeline_(std::move(pipeline)) {}

absl::StatusOr<Client> Client::Connect(std::string socket_path, std::string application,
                                       Duration patience) {
  absl::StatusOr<Pipeline> pipeline = Pipeline::Connect(socket_path, application);
  RR_RETURN_IF_ERROR(pipeline.status());
  return Client(std::move(socket_path), std::move(application), patience, *std::move(pipeline));
}

absl::StatusOr<api::Response> Client::Call(api::Request request) {
  request.set_id(kCallId);
  const auto deadline = std::chrono::steady_clock::now() + patience_;
  absl::Status unknown;
  while (true) {
    absl::StatusOr<api::Response> response = Try(request);
    const api::Error::Code code = ErrorOf(response.status()).code();
    if (code != api::Error::UNAVAILABLE && code != api::Error::OUTCOME_UNKNOWN) return response;
    if (code == api::Error::OUTCOME_UNKNOWN) unknown = response.status();
    // Replies that are still due on this connection must not be lost by making a new one.
    if ((!unknown.ok() && !IsRepeatable(request)) || pipeline_.unanswered() > 0 ||
        std::chrono::steady_clock::now() >= deadline) {
      return unknown.ok() ? response : unknown;
    }
    std::this_thread::sleep_for(kReconnectDelay);
  }
}

absl::StatusOr<api::Response> Client::Try(const api::Request& request) {
  if (pipeline_.is_lost() && pipeline_.unanswered() == 0) {
    absl::StatusOr<Pipeline> fresh = Pipeline::Connect(socket_path_, application_);
    RR_RETURN_IF_ERROR(fresh.status());
    pipeline_ = *std::move(fresh);
  }
  const size_t before = pipeline_.unanswered();
  if (absl::Status sent = pipeline_.Send(request); pipeline_.unanswered() == before) return sent;
  absl::StatusOr<api::Response> response = pipeline_.NextReply(kCallId);
  if (response.ok() && response->has_error()) return StatusOf(response->error());
  return response;
}

absl::StatusOr<api::CommitReply> Client::Commit(api::Commit commit) {
  api::Request request;
  *request.mutable_commit() = std::move(commit);
  return Unwrap(Call(std::move(request)), &api::Response::mutable_commit);
}

absl::StatusOr<api::CommitReply> Client::Commit(const Transaction& transaction) {
  return Commit(transaction.commit());
}

absl::StatusOr<api::GetReply> Client::Get(const std::string& key) {
  api::Request request;
  request.mutable_get()->set_key(key);
  return Unwrap(Call(std::move(request)), &api::Response::mutable_get);
}

absl::StatusOr<api::ScanReply> Client::Scan(api::Scan scan) {
  api::Request request;
  *request.mutable_scan() = std::move(scan);
  return Unwrap(Call(std::move(request)), &api::Response::mutable_scan);
}

absl::Status Client::Declare(api::Declare declare) {
  api::Request request;
  *request.mutable_declare() = std::move(declare);
  return Call(std::move(request)).status();
}

absl::StatusOr<api::StatusReply> Client::Status() {
  api::Request request;
  request.mutable_status();
  return Unwrap(Call(std::move(request)), &api::Response::mutable_status);
}

absl::Status Client::Subscribe(api::Subscribe subscribe) {
  api::Request request;
  *request.mutable_subscribe() = std::move(subscribe);
  return Call(std::move(request)).status();
}

absl::Status Client::Subscribe(const std::string& queue) {
  api::Subscribe subscribe;
  subscribe.set_queue(queue);
  return Subscribe(std::move(subscribe));
}

absl::StatusOr<api::ReceiveReply> Client::Receive(const std::string& queue, uint32_t max,
                                                  Duration wait) {
  api::Request request;
  api::Receive& receive = *request.mutable_receive();
  receive.set_queue(queue);
  receive.set_max(max);
  *receive.mutable_wait() = TimeUtil::MillisecondsToDuration(wait.count());
  return Unwrap(Call(std::move(request)), &api::Response::mutable_receive);
}

absl::Status Client::Unsubscribe(const std::string& queue) {
  api::Request request;
  request.mutable_unsubscribe()->set_queue(queue);
  return Call(std::move(request)).status();
}

absl::Status Client::Extend(const api::Delivery& delivery, Duration lease) {
  api::Request request;
  request.mutable_extend()->set_receipt(delivery.receipt());
  *request.mutable_extend()->mutable_lease() = TimeUtil::MillisecondsToDuration(lease.count());
  return Call(std::move(request)).status();
}

absl::Status Client::Nack(const api::Delivery& delivery, const std::string& error) {
  api::Request request;
  request.mutable_nack()->set_receipt(delivery.receipt());
  request.mutable_nack()->set_error(AsText(error));
  return Call(std::move(request)).status();
}

}  // namespace rr
