// One try at the broker: looks it up, connects, and carries a Session until either fails.
#pragma once

#include <array>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/link/link.h"
#include "agent/link/meter.h"
#include "agent/link/session.h"
#include "agent/link/tls.h"

namespace rr {

// What all of a link's connections share.
struct LinkContext {
  const LinkOptions options;
  const LinkEventSink sink;
  Meter meter{options.max_send_rate};
  asio::io_context io{1};
};

// Handlers keep it alive, so it must be in a shared_ptr.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // PermissionDenied if credentials were refused, by either side.
  using OnEnd = std::function<void(const absl::Status&)>;

  // `on_end` is called once, after the last event.
  Connection(LinkContext& context, BrokerUrl url, Role role, LinkEventSink sink, OnEnd on_end);

  void Start();
  void Execute(const std::vector<LinkCommand>& commands);
  void Close();

 private:
  using Clock = std::chrono::steady_clock;

  // Wraps a handler so that it is skipped after the end, and an error ends the connection.
  template <class Handler>
  auto Then(const char* step, Handler handler);

  void Connect(const asio::ip::tcp::resolver::results_type& addresses);
  void Read();
  void OnRead(size_t bytes);
  absl::Status Receive(std::string_view bytes);
  void Write();
  void OnWritten(size_t bytes);
  std::string_view TakePlain(size_t largest);
  void Watch();
  void End(const absl::Status& cause);

  LinkContext& context_;
  const BrokerUrl url_;
  const LinkEventSink sink_;
  const OnEnd on_end_;
  std::vector<LinkEvent> events_;
  Session session_;
  std::optional<Tls> tls_;

  asio::ip::tcp::resolver resolver_;
  asio::ip::tcp::socket socket_;
  asio::steady_timer watch_timer_;
  asio::steady_timer pace_timer_;
  std::array<char, 64 * kKiB> input_{};
  // Taken from the session, and how much of it has gone on.
  std::string plain_;
  size_t plain_taken_ = 0;
  // TLS records that wait to be written.
  std::string records_;
  // Not empty while a write, or the pause after it, is under way.
  std::string writing_;
  Clock::time_point last_heard_ = Clock::now();
  bool wrote_since_watch_ = false;
  // Not reading, until the core has stored what it has been given.
  bool paused_ = false;
  bool ended_ = false;
};

}  // namespace rr
