#include "agent/server/peer.h"

#include <utility>

namespace rr {
namespace {

constexpr int kRequestsPerShare = 512;
// With a client that has stopped, while others need what it holds.
constexpr std::chrono::seconds kPatience{2};
constexpr size_t kMaxReplyBacklog = 256 * kKiB;

}  // namespace

Peer::Peer(ClientId id, Socket socket, LargeRequests& large_requests, UnreadReplies& unread_replies,
           std::function<void()> wake)
    : id_(id),
      socket_(std::move(socket)),
      wake_(std::move(wake)),
      input_(limits::kRequestBytes),
      large_requests_(large_requests),
      permit_timer_(socket_.get_executor()),
      unread_replies_(unread_replies),
      reader_timer_(socket_.get_executor()) {
  std::error_code ignored;
  socket_.non_blocking(true, ignored);
}

Peer::~Peer() { unread_replies_.Remove(output_.size()); }

bool Peer::IsBehind() const {
  return unanswered_bytes_ + output_.size() >= kMaxReplyBacklog ||
         (awaiting_room_ && unread_replies_.are_too_many());
}

// Only a read can have a large reply, so commits go on whatever other clients do.
MaybeError Peer::CheckRoomFor(const api::Request& request) const {
  const bool reads = request.has_get() || request.has_scan() || request.has_receive();
  if (!reads || !unread_replies_.are_too_many()) return std::nullopt;
  return MakeError(api::Error::UNAVAILABLE,
                   "clients have left over {} of replies unread; try again",
                   FormatSize(UnreadReplies::kMaxBytes));
}

void Peer::Wake() {
  if (!std::exchange(awake_, true)) wake_();
}

void Peer::Serve(Core& core, google::protobuf::Arena& arena) {
  awake_ = false;
  if (reading_) return;
  for (int share = kRequestsPerShare; share > 0 && !core.TurnIsFull(); --share) {
    stalled_ = IsBehind();
    if (stalled_) return;
    std::optional<FrameSplitter::Frame> frame = input_.Next();
    if (!frame) {
      if (!input_ended_) return Read();
      if (!std::exchange(exhausted_, true) && unanswered_ > 0) WatchForHangUp();
      return;
    }
    auto& request = *google::protobuf::Arena::CreateMessage<api::Request>(&arena);
    if (!frame->error) frame->error = DecodeRequest(input_.framing(), frame->bytes, request);
    if (!frame->error) frame->error = CheckRoomFor(request);
    if (permit_) {
      // The request has its own copy, and the client may be slow to take its reply.
      input_.Space();
      permit_.reset();
    }
    ++unanswered_;
    unanswered_bytes_ += frame->error ? core.Refuse(id_, request.id(), *std::move(frame->error))
                                      : core.Handle(id_, request);
    arena.Reset();
  }
  Wake();
}

void Peer::Read() {
  reading_ = true;
  if (input_.is_in_large_frame() && !permit_) {
    return large_requests_.Ask([self = shared_from_this()](LargeRequests::Permit permit) {
      self->permit_ = std::move(permit);
      self->WatchPermit();
      self->Read();
    });
  }
  const std::span<char> space = input_.Space();
  socket_.async_read_some(asio::buffer(space.data(), space.size()),
                          [self = shared_from_this()](std::error_code error, size_t bytes) {
                            self->reading_ = false;
                            ++self->reads_;
                            self->input_.Filled(bytes);
                            if (error) {
                              self->input_ended_ = true;
                              self->input_.Finish();
                            }
                            self->Wake();
                          });
}

// A client that stops halfway must not keep the others waiting. Its request then ends as half sent.
void Peer::WatchPermit() {
  permit_timer_.expires_after(kPatience);
  permit_timer_.async_wait([weak = weak_from_this(), reads = reads_](std::error_code error) {
    const auto self = weak.lock();
    if (error || !self || !self->permit_) return;
    const bool stopped =
        self->reading_ && self->reads_ == reads && self->socket_.available(error) == 0;
    if (!stopped || !self->large_requests_.has_waiters()) return self->WatchPermit();
    self->socket_.shutdown(Socket::shutdown_receive, error);
  });
}

// The write that waits then fails, as if the client had gone.
void Peer::WatchReader() {
  reader_timer_.expires_after(kPatience);
  reader_timer_.async_wait([weak = weak_from_this()](std::error_code error) {
    const auto self = weak.lock();
    if (error || !self || !self->awaiting_room_) return;
    if (!self->unread_replies_.are_too_many()) return self->WatchReader();
    self->socket_.shutdown(Socket::shutdown_both, error);
  });
}

// A client that has only closed its sending side still waits for its receive. One that has died
// must not be leased messages, and cost them attempts.
void Peer::WatchForHangUp() {
  socket_.async_wait(Socket::wait_error, [weak = weak_from_this()](std::error_code /*error*/) {
    if (const auto self = weak.lock()) {
      self->gone_ = true;
      self->Wake();
    }
  });
}

bool Peer::AddReply(const api::Response& response) {
  --unanswered_;
  unanswered_bytes_ = 0;
  const size_t before = output_.size();
  AppendFrame(input_.framing(), response, output_);
  unread_replies_.Add(output_.size() - before);
  return !std::exchange(flush_due_, true);
}

void Peer::Flush() {
  flush_due_ = false;
  if (awaiting_room_) return;
  std::error_code error;
  while (written_ < output_.size() && !error) {
    written_ += socket_.write_some(asio::buffer(output_) + written_, error);
  }
  if (error == asio::error::would_block) {
    awaiting_room_ = true;
    socket_.async_wait(Socket::wait_write, [self = shared_from_this()](std::error_code /*error*/) {
      self->awaiting_room_ = false;
      self->Flush();
    });
    return WatchReader();
  }
  // After any other error the client is gone. What it sent still takes effect.
  unread_replies_.Remove(output_.size());
  output_.clear();
  written_ = 0;
  if (output_.capacity() > kMaxReplyBacklog) output_.shrink_to_fit();
  if (stalled_ || done()) Wake();
}

}  // namespace rr
