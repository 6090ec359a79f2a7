// One client's connection: its unread requests and its unsent replies.
#pragma once

#include <asio/local/stream_protocol.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <memory>
#include <string>

#include "agent/core/core.h"
#include "agent/protocol/framing.h"
#include "agent/server/large_requests.h"
#include "agent/server/unread_replies.h"

namespace rr {

// Handlers keep it alive, so it must be in a shared_ptr.
class Peer : public std::enable_shared_from_this<Peer> {
 public:
  using Socket = asio::local::stream_protocol::socket;

  // `wake` asks for a call of Serve.
  Peer(ClientId id, Socket socket, LargeRequests& large_requests, UnreadReplies& unread_replies,
       std::function<void()> wake);
  ~Peer();

  // Hands the core a fair share of requests, parsed in `arena`. A client that is behind in reading
  // its replies is served no more until it catches up.
  void Serve(Core& core, google::protobuf::Arena& arena);

  // Returns whether this is the first reply since the last Flush.
  bool AddReply(const api::Response& response);
  void Flush();

  // The client has stopped sending, and has had all its replies or can take no more.
  bool done() const { return exhausted_ && (gone_ || !has_replies()); }
  size_t unanswered() const { return unanswered_; }
  bool has_replies() const { return unanswered_ > 0 || !output_.empty(); }

 private:
  bool IsBehind() const;
  MaybeError CheckRoomFor(const api::Request& request) const;
  void Wake();
  void Read();
  void WatchPermit();
  void WatchReader();
  void WatchForHangUp();

  const ClientId id_;
  Socket socket_;
  const std::function<void()> wake_;
  bool awake_ = false;

  FrameSplitter input_;
  LargeRequests& large_requests_;
  LargeRequests::Permit permit_;
  asio::steady_timer permit_timer_;
  uint64_t reads_ = 0;
  bool reading_ = false;
  bool input_ended_ = false;
  bool exhausted_ = false;
  bool gone_ = false;

  // Replies that the core owes, and the size of those that wait only for the turn's batch.
  size_t unanswered_ = 0;
  size_t unanswered_bytes_ = 0;
  UnreadReplies& unread_replies_;
  asio::steady_timer reader_timer_;
  std::string output_;
  size_t written_ = 0;
  bool flush_due_ = false;
  bool awaiting_room_ = false;
  bool stalled_ = false;
};

}  // namespace rr
