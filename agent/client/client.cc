#include "agent/client/client.h"

#include <poll.h>

#include <utility>

#include "absl/strings/cord.h"
#include "agent/protocol/unix_socket.h"

namespace rr {
namespace {

constexpr absl::string_view kErrorPayload = "rr.api.Error";
// A reply can carry a request's worth of values, and their keys.
constexpr size_t kMaxReplyBytes = 2 * limits::kRequestBytes;
constexpr size_t kFlushBytes = 256 * kKiB;

absl::StatusCode StatusCodeOf(api::Error::Code code) {
  switch (code) {
    case api::Error::INVALID_ARGUMENT:
    case api::Error::TOO_LARGE:
      return absl::StatusCode::kInvalidArgument;
    case api::Error::CONDITION_FAILED:
      return absl::StatusCode::kFailedPrecondition;
    case api::Error::LEASE_LOST:
      return absl::StatusCode::kAborted;
    case api::Error::STORE_FULL:
      return absl::StatusCode::kResourceExhausted;
    case api::Error::PERMISSION_DENIED:
      return absl::StatusCode::kPermissionDenied;
    case api::Error::NOT_FOUND:
      return absl::StatusCode::kNotFound;
    case api::Error::UNAVAILABLE:
      return absl::StatusCode::kUnavailable;
    default:
      return absl::StatusCode::kUnknown;
  }
}

absl::Status StatusOf(const api::Error& error) {
  absl::Status status(StatusCodeOf(error.code()), error.message());
  status.SetPayload(kErrorPayload, absl::Cord(error.SerializeAsString()));
  return status;
}

absl::Status Unavailable(std::string_view why) {
  return StatusOf(MakeError(api::Error::UNAVAILABLE, "{}", why));
}

template <class Reply>
absl::StatusOr<Reply> Unwrap(absl::StatusOr<api::Response> response,
                             Reply* (api::Response::*field)()) {
  RR_RETURN_IF_ERROR(response.status());
  return std::move(*((*response).*field)());
}

}  // namespace

api::Error ErrorOf(const absl::Status& status) {
  api::Error error;
  if (const auto payload = status.GetPayload(kErrorPayload)) {
    error.ParseFromString(std::string(*payload));
  }
  return error;
}

Client::Client(Descriptor socket)
    : socket_(std::move(socket)), output_(kPreamble), input_(kMaxReplyBytes, Framing::kProtobuf) {}

absl::StatusOr<Client> Client::Connect(const std::string& socket_path,
                                       const std::string& application) {
  absl::StatusOr<Descriptor> socket = UnixSocket(socket_path, connect);
  if (!socket.ok()) return Unavailable(fmt::format("no agent at {}", Reason(socket.status())));
  Client client(*std::move(socket));
  if (application.empty()) return client;
  api::Request request;
  request.mutable_hello()->set_application(application);
  const absl::Status status = client.Call(request).status();
  if (ErrorOf(status).code() == api::Error::OUTCOME_UNKNOWN) return Unavailable(Reason(status));
  RR_RETURN_IF_ERROR(status);
  return client;
}

absl::StatusOr<api::CommitReply> Client::Commit(api::Commit commit) {
  api::Request request;
  *request.mutable_commit() = std::move(commit);
  return Unwrap(Call(request), &api::Response::mutable_commit);
}

absl::StatusOr<api::CommitReply> Client::Commit(const Transaction& transaction) {
  return Commit(transaction.commit());
}

absl::StatusOr<api::GetReply> Client::Get(const std::string& key) {
  api::Request request;
  request.mutable_get()->set_key(key);
  return Unwrap(Call(request), &api::Response::mutable_get);
}

absl::StatusOr<api::ScanReply> Client::Scan(api::Scan scan) {
  api::Request request;
  *request.mutable_scan() = std::move(scan);
  return Unwrap(Call(request), &api::Response::mutable_scan);
}

absl::Status Client::Declare(api::Declare declare) {
  api::Request request;
  *request.mutable_declare() = std::move(declare);
  return Call(request).status();
}

absl::StatusOr<api::StatusReply> Client::Status() {
  api::Request request;
  request.mutable_status();
  return Unwrap(Call(request), &api::Response::mutable_status);
}

absl::StatusOr<api::Response> Client::Call(const api::Request& request) {
  if (socket_ && unanswered_ > 0) {
    return StatusOf(InvalidArgument("take the pipelined replies first"));
  }
  RR_RETURN_IF_ERROR(Send(request));
  absl::StatusOr<api::Response> response = NextReply();
  if (response.ok() && response->has_error()) return StatusOf(response->error());
  return response;
}

absl::Status Client::Send(const api::Request& request) {
  if (!socket_) return Unavailable("the connection to the agent has been lost");
  if (const auto error = CheckLimit("the request", request.ByteSizeLong(), limits::kRequestBytes)) {
    return StatusOf(*error);
  }
  AppendFrame(Framing::kProtobuf, request, output_);
  ++unanswered_;
  return output_.size() < kFlushBytes ? absl::OkStatus() : Flush();
}

absl::Status Client::Flush() {
  for (size_t sent = 0; sent < output_.size();) {
    const ssize_t bytes =
        send(socket_.get(), &output_[sent], output_.size() - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (bytes >= 0) {
      sent += bytes;
      continue;
    }
    // The agent stops reading a client that does not take its replies, so take them meanwhile.
    // If the agent has gone, that also saves the replies that it did send.
    pollfd wait{socket_.get(), static_cast<int16_t>(errno == EAGAIN ? POLLIN | POLLOUT : POLLIN)};
    if (poll(&wait, 1, -1) > 0 && wait.revents != POLLOUT) RR_RETURN_IF_ERROR(Read());
  }
  output_.clear();
  return absl::OkStatus();
}

absl::StatusOr<api::Response> Client::NextReply() {
  if (unanswered_ == 0) return StatusOf(InvalidArgument("no reply is due"));
  while (replies_.empty()) {
    absl::Status status = lost_;
    if (status.ok()) status = output_.empty() ? Read() : Flush();
    if (!status.ok() && replies_.empty()) {
      --unanswered_;
      return status;
    }
  }
  --unanswered_;
  api::Response response = std::move(replies_.front());
  replies_.pop_front();
  return response;
}

absl::Status Client::Read() {
  const std::span<char> space = input_.Space();
  const ssize_t bytes = recv(socket_.get(), space.data(), space.size(), 0);
  if (bytes < 0 && errno == EINTR) return absl::OkStatus();
  if (bytes <= 0) return Lose("the agent closed the connection");
  input_.Filled(bytes);
  while (const auto frame = input_.Next()) {
    api::Response response;
    if (frame->error ||
        !response.ParseFromArray(frame->bytes.data(), static_cast<int>(frame->bytes.size()))) {
      return Lose("what is listening on the socket is not an agent");
    }
    replies_.push_back(std::move(response));
  }
  return absl::OkStatus();
}

absl::Status Client::Lose(std::string_view why) {
  socket_ = Descriptor();
  output_.clear();
  lost_ = StatusOf(MakeError(api::Error::OUTCOME_UNKNOWN, "{}", why));
  return lost_;
}

}  // namespace rr
