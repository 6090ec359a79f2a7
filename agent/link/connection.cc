#include "agent/link/connection.h"

#include <algorithm>
#include <asio/connect.hpp>
#include <asio/write.hpp>
#include <utility>

#include "base/status.h"
#include "base/system.h"

namespace rr {
namespace {

using asio::ip::tcp;

// Until the session is open, another broker may be the better bet.
constexpr std::chrono::seconds kMaxHandshakeSilence{20};
constexpr size_t kMaxKeptBufferBytes = kMiB;

}  // namespace

Connection::Connection(asio::io_context& io, const BrokerUrl& url, const LinkOptions& options,
                       Role role, LinkEventSink sink, OnEnd on_end)
    : url_(url),
      sink_(std::move(sink)),
      on_end_(std::move(on_end)),
      session_(url, options.heartbeat, role, events_),
      resolver_(io),
      socket_(io),
      timer_(io) {}

template <class Handler>
auto Connection::Then(const char* step, Handler handler) {
  return [self = shared_from_this(), step, handler](std::error_code error, auto&&... results) {
    if (self->ended_) return;
    if (error == asio::error::eof) return self->End(Failure("the other end hung up"));
    if (error) return self->End(Failure("cannot {}: {}", step, error.message()));
    handler(results...);
  };
}

void Connection::Start() {
  resolver_.async_resolve(url_.host, std::to_string(url_.port), tcp::resolver::numeric_service,
                          Then("look up the host", [this](const auto& found) { Connect(found); }));
  Watch();
}

void Connection::Connect(const tcp::resolver::results_type& addresses) {
  // One silent address would otherwise use up every try.
  std::vector<tcp::endpoint> order(addresses.begin(), addresses.end());
  std::rotate(order.begin(), order.begin() + static_cast<int>(SystemRandom() % order.size()),
              order.end());
  asio::async_connect(socket_, order, Then("connect", [this](const tcp::endpoint& /*address*/) {
                        std::error_code ignored;
                        socket_.set_option(tcp::no_delay(true), ignored);
                        Write();
                        Read();
                      }));
}

void Connection::Read() {
  paused_ = !session_.wants_input();
  if (paused_) return;
  socket_.async_read_some(asio::buffer(input_),
                          Then("read", [this](size_t bytes) { OnRead(bytes); }));
}

void Connection::OnRead(size_t bytes) {
  last_heard_ = Clock::now();
  const bool was_open = session_.is_open();
  const absl::Status status = session_.Receive({input_.data(), bytes});
  if (!events_.empty()) sink_(std::exchange(events_, {}));
  Write();
  if (!status.ok()) return End(status);
  // The heartbeat that was agreed may be shorter than the one that was asked for.
  if (!was_open && session_.is_open()) Watch();
  Read();
}

void Connection::Execute(const std::vector<LinkCommand>& commands) {
  if (!session_.is_open()) return;
  for (const LinkCommand& command : commands) session_.Execute(command);
  Write();
  if (!paused_) return;
  last_heard_ = Clock::now();
  Read();
}

// All that has gathered during one write goes out in the next.
void Connection::Write() {
  if (!writing_.empty() || session_.output().empty()) return;
  writing_.swap(session_.output());
  wrote_since_watch_ = true;
  asio::async_write(socket_, asio::buffer(writing_), Then("write", [this](size_t /*bytes*/) {
                      writing_.clear();
                      if (writing_.capacity() > kMaxKeptBufferBytes) writing_.shrink_to_fit();
                      Write();
                    }));
}

// Any byte counts as a sign of life, so a slow link is not taken for a dead one.
void Connection::Watch() {
  if (paused_) last_heard_ = Clock::now();
  const Duration heartbeat = session_.heartbeat();
  const Duration patience =
      session_.is_open() ? 2 * heartbeat : std::min<Duration>(2 * heartbeat, kMaxHandshakeSilence);
  if (Clock::now() - last_heard_ >= patience) {
    return End(Failure("nothing heard from the broker for {}", FormatDuration(patience)));
  }
  if (session_.is_open() && !wrote_since_watch_ && writing_.empty()) {
    session_.SendHeartbeat();
    Write();
  }
  wrote_since_watch_ = false;
  timer_.expires_at(std::min(Clock::now() + heartbeat / 2, last_heard_ + patience));
  timer_.async_wait([self = shared_from_this()](std::error_code cancelled) {
    if (!cancelled && !self->ended_) self->Watch();
  });
}

void Connection::Close() {
  if (!session_.is_open()) return End(absl::CancelledError("closed"));
  session_.Close();
  Write();
}

void Connection::End(const absl::Status& cause) {
  const auto self = shared_from_this();
  ended_ = true;
  std::error_code ignored;
  socket_.close(ignored);
  resolver_.cancel();
  timer_.cancel();
  on_end_(cause);
}

}  // namespace rr
