#include "agent/link/link.h"

#include <glog/logging.h>

#include <asio/post.hpp>
#include <map>
#include <optional>
#include <thread>
#include <utility>

#include "agent/link/connection.h"
#include "base/backoff.h"
#include "base/status.h"
#include "base/system.h"
#include "base/text.h"

namespace rr {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kFirstReconnectDelay{500};
constexpr Duration kGoodbyeTime{500};
// A connection resets the back-off by lasting this long, or by getting a message through.
constexpr std::chrono::seconds kProvingTime{30};

}  // namespace

class Link::Worker {
 public:
  Worker(LinkOptions options, LinkEventSink sink)
      : options_(std::move(options)),
        sink_(std::move(sink)),
        backoff_(kFirstReconnectDelay, options_.max_reconnect_delay) {
    if (options_.brokers.empty()) return;
    Dial();
    thread_ = std::thread([this] { io_.run(); });
  }

  void Execute(std::vector<LinkCommand> commands) {
    asio::post(io_, [this, commands = std::move(commands)] {
      if (connection_) connection_->Execute(commands);
    });
  }

  void Stop() {
    if (!thread_.joinable()) return;
    asio::post(io_, [this] {
      stopping_ = true;
      if (!connection_) return io_.stop();
      After(kGoodbyeTime, [this] { io_.stop(); });
      connection_->Close();
    });
    thread_.join();
  }

 private:
  const BrokerUrl& broker() const { return options_.brokers[broker_index_]; }

  void Dial() {
    connection_ = std::make_shared<Connection>(
        io_, broker(), options_.heartbeat,
        [this](std::vector<LinkEvent> events) { OnEvents(std::move(events)); },
        [this](const absl::Status& cause) { OnEnd(cause); });
    connection_->Start();
  }

  void OnEvents(std::vector<LinkEvent> events) {
    for (const LinkEvent& event : events) {
      if (std::holds_alternative<Confirmed>(event)) backoff_.Reset();
      if (std::holds_alternative<LinkUp>(event)) {
        LOG(INFO) << "connected to " << Printable(broker().ToString());
        up_since_ = Clock::now();
        logged_errors_.clear();
      }
    }
    sink_(std::move(events));
  }

  void OnEnd(const absl::Status& cause) {
    connection_.reset();
    if (stopping_) return io_.stop();
    const std::string error(Reason(cause));
    if (std::exchange(logged_errors_[broker_index_], error) != error) {
      LOG(WARNING) << "no link to " << Printable(broker().ToString() + ": " + error);
    }
    sink_({LinkDown{broker().ToString(), error}});

    if (up_since_ && Clock::now() - *up_since_ >= kProvingTime) backoff_.Reset();
    up_since_.reset();
    broker_index_ = (broker_index_ + 1) % options_.brokers.size();
    After(backoff_.Next(SystemRandom()), [this] { Dial(); });
  }

  void After(Duration delay, std::function<void()> action) {
    timer_.expires_after(delay);
    timer_.async_wait([action = std::move(action)](std::error_code cancelled) {
      if (!cancelled) action();
    });
  }

  const LinkOptions options_;
  const LinkEventSink sink_;
  asio::io_context io_{1};
  asio::steady_timer timer_{io_};
  std::shared_ptr<Connection> connection_;
  size_t broker_index_ = 0;
  Backoff backoff_;
  std::optional<Clock::time_point> up_since_;
  // By broker. An outage is logged once, not at each try.
  std::map<size_t, std::string> logged_errors_;
  bool stopping_ = false;
  std::thread thread_;
};

Link::Link(LinkOptions options, LinkEventSink sink)
    : worker_(std::make_unique<Worker>(std::move(options), std::move(sink))) {}

Link::~Link() { Stop(); }

void Link::Execute(std::vector<LinkCommand> commands) { worker_->Execute(std::move(commands)); }

void Link::Stop() { worker_->Stop(); }

}  // namespace rr
