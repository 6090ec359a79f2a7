#include "agent/client/pipeline.h"

#include <poll.h>

#include <utility>

#include "agent/protocol/unix_socket.h"

namespace rr {
namespace {

// A reply can carry a request's worth of values, and their keys.
constexpr size_t kMaxReplyBytes = 2 * limits::kRequestBytes;
// Small enough that the agent works on the first requests while the last are being made.
constexpr size_t kFlushBytes = 8 * kKiB;

absl::Status Unavailable(std::string_view why) {
  return StatusOf(MakeError(api::Error::UNAVAILABLE, "{}", why));
}

}  // namespace

Pipeline::Pipeline(Descriptor socket)
    : socket_(std::move(socket)), output_(kPreamble), input_(kMaxReplyBytes, Framing::kProtobuf) {}

absl::StatusOr<Pipeline> Pipeline::Connect(const std::string& socket_path,
                                           const std::string& application) {
  absl::StatusOr<Descriptor> socket = UnixSocket(socket_path, connect);
  if (!socket.ok()) return Unavailable(fmt::format("no agent at {}", Reason(socket.status())));
  Pipeline pipeline(*std::move(socket));
  if (application.empty()) return pipeline;
  api::Request request;
  request.mutable_hello()->set_application(application);
  RR_RETURN_IF_ERROR(pipeline.Send(request));
  const absl::StatusOr<api::Response> reply = pipeline.NextReply();
  if (!reply.ok()) return Unavailable(Reason(reply.status()));
  if (reply->has_error()) return StatusOf(reply->error());
  return pipeline;
}

absl::Status Pipeline::Send(const api::Request& request) {
  if (is_lost()) return Unavailable(Reason(lost_));
  if (const auto error = CheckLimit("the request", request.ByteSizeLong(), limits::kRequestBytes)) {
    return StatusOf(*error);
  }
  AppendFrame(Framing::kProtobuf, request, output_);
  if (unanswered_++ == 0) exposed_ = false;
  return output_.size() < kFlushBytes ? absl::OkStatus() : Flush();
}

absl::Status Pipeline::Flush() {
  for (size_t sent = 0; sent < output_.size();) {
    const ssize_t bytes =
        send(socket_.get(), &output_[sent], output_.size() - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (bytes >= 0) {
      sent += bytes;
      exposed_ = true;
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

absl::StatusOr<api::Response> Pipeline::NextReply(std::optional<uint32_t> id) {
  if (unanswered_ == 0) return StatusOf(InvalidArgument("no reply is due"));
  size_t index = 0;
  while (index == replies_.size() || (id && replies_[index].id() != *id)) {
    if (index < replies_.size()) {
      ++index;
    } else if (is_lost()) {
      --unanswered_;
      return lost_;
    } else if (!ParseReply() && !is_lost()) {
      (output_.empty() ? Read() : Flush()).IgnoreError();
    }
  }
  --unanswered_;
  api::Response response = std::move(replies_[index]);
  replies_.erase(replies_.begin() + static_cast<ptrdiff_t>(index));
  return response;
}

// Replies are parsed as they are asked for, so that the caller can act on the first at once.
bool Pipeline::ParseReply() {
  const std::optional<FrameSplitter::Frame> frame = input_.Next();
  if (!frame) return false;
  api::Response response;
  if (frame->error ||
      !response.ParseFromArray(frame->bytes.data(), static_cast<int>(frame->bytes.size()))) {
    Lose("what is listening on the socket is not an agent").IgnoreError();
    return false;
  }
  replies_.push_back(std::move(response));
  return true;
}

absl::Status Pipeline::Read() {
  while (ParseReply()) {
  }
  if (is_lost()) return lost_;
  const std::span<char> space = input_.Space();
  const ssize_t bytes = recv(socket_.get(), space.data(), space.size(), 0);
  if (bytes < 0 && errno == EINTR) return absl::OkStatus();
  if (bytes <= 0) return Lose("the agent closed the connection");
  input_.Filled(bytes);
  return absl::OkStatus();
}

absl::Status Pipeline::Lose(std::string_view why) {
  socket_ = Descriptor();
  output_.clear();
  lost_ = exposed_ ? StatusOf(MakeError(api::Error::OUTCOME_UNKNOWN, "{}", why)) : Unavailable(why);
  return lost_;
}

}  // namespace rr
