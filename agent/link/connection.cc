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

Connection::Connection(LinkContext& context, BrokerUrl url, Role role, LinkEventSink sink,
                       OnEnd on_end)
    : context_(context),
      url_(std::move(url)),
      sink_(std::move(sink)),
      on_end_(std::move(on_end)),
      session_(url_, context.options.heartbeat, role, events_),
      resolver_(context.io),
      socket_(context.io),
      watch_timer_(context.io),
      pace_timer_(context.io) {}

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
  if (url_.tls) {
    absl::StatusOr<Tls> tls = Tls::Start(context_.options, url_.host, records_);
    if (!tls.ok()) return End(tls.status());
    tls_ = *std::move(tls);
  }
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
  context_.meter.CountReceived(bytes);
  const absl::Status status = Receive({input_.data(), bytes});
  if (!events_.empty()) sink_(std::exchange(events_, {}));
  Write();
  if (!status.ok()) return End(status);
  // The heartbeat that was agreed may be shorter than the one that was asked for.
  if (!was_open && session_.is_open()) Watch();
  Read();
}

absl::Status Connection::Receive(std::string_view bytes) {
  if (!tls_) return session_.Receive(bytes);
  std::string plain;
  absl::Status decrypted = tls_->Receive(bytes, plain, records_);
  // The broker's reason for closing can come together with the end of TLS.
  RR_RETURN_IF_ERROR(session_.Receive(plain));
  return decrypted;
}

void Connection::Execute(const std::vector<LinkCommand>& commands) {
  if (!session_.is_open()) return;
  for (const LinkCommand& command : commands) session_.Execute(command);
  Write();
  if (!paused_) return;
  last_heard_ = Clock::now();
  Read();
}

void Connection::Write() {
  if (!writing_.empty()) return;
  const size_t largest = context_.meter.largest_write();
  if (!tls_) {
    writing_ = TakePlain(largest);
  } else {
    if (records_.empty() && tls_->is_established()) {
      tls_->Send(TakePlain(std::max(largest, kKiB)), records_);
    }
    writing_.assign(records_, 0, largest);
    records_.erase(0, largest);
  }
  if (writing_.empty()) return;
  wrote_since_watch_ = true;
  asio::async_write(socket_, asio::buffer(writing_),
                    Then("write", [this](size_t bytes) { OnWritten(bytes); }));
}

// All that has gathered during one write goes out in the next.
std::string_view Connection::TakePlain(size_t largest) {
  if (plain_taken_ == plain_.size()) {
    plain_.clear();
    if (plain_.capacity() > kMaxKeptBufferBytes) plain_.shrink_to_fit();
    plain_.swap(session_.output());
    plain_taken_ = 0;
  }
  const std::string_view piece = std::string_view(plain_).substr(plain_taken_, largest);
  plain_taken_ += piece.size();
  return piece;
}

void Connection::OnWritten(size_t bytes) {
  const auto go_on = [this] {
    writing_.clear();
    Write();
  };
  const Clock::time_point free_at = context_.meter.CountSent(bytes);
  if (free_at == Clock::time_point()) return go_on();
  pace_timer_.expires_at(free_at);
  pace_timer_.async_wait(Then("wait", go_on));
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
  watch_timer_.expires_at(std::min(Clock::now() + heartbeat / 2, last_heard_ + patience));
  watch_timer_.async_wait([self = shared_from_this()](std::error_code cancelled) {
    if (!cancelled && !self->ended_) self->Watch();
  });
}

void Connection::Close() {
  // A paused connection would never hear the answer.
  if (!session_.is_open() || paused_) return End(absl::CancelledError("closed"));
  session_.Close();
  Write();
}

void Connection::End(const absl::Status& cause) {
  const auto self = shared_from_this();
  ended_ = true;
  std::error_code ignored;
  socket_.close(ignored);
  resolver_.cancel();
  watch_timer_.cancel();
  pace_timer_.cancel();
  on_end_(cause);
}

}  // namespace rr
