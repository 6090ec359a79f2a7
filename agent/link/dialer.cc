#include "agent/link/dialer.h"

#include <glog/logging.h>

#include <utility>

#include "base/status.h"
#include "base/system.h"
#include "base/text.h"

namespace rr {
namespace {

constexpr Duration kFirstReconnectDelay{500};
// A connection resets the back-off by lasting this long, or by getting a message through.
constexpr std::chrono::seconds kProvingTime{30};

const char* NameOf(Role role) { return role == Role::kOutbound ? "outbound" : "inbound"; }

}  // namespace

Dialer::Dialer(asio::io_context& io, const LinkOptions& options, Role role,
               const LinkEventSink& sink)
    : io_(io),
      options_(options),
      role_(role),
      sink_(sink),
      timer_(io),
      backoff_(kFirstReconnectDelay, options.max_reconnect_delay) {}

void Dialer::Start() {
  wanted_ = true;
  Dial();
}

void Dialer::Stop() {
  wanted_ = false;
  timer_.cancel();
  if (connection_) connection_->Close();
}

void Dialer::Execute(const std::vector<LinkCommand>& commands) {
  if (connection_) connection_->Execute(commands);
}

void Dialer::Dial() {
  if (connection_ || !wanted_) return;
  connection_ = std::make_shared<Connection>(
      io_, broker(), options_, role_,
      [this](std::vector<LinkEvent> events) { OnEvents(std::move(events)); },
      [this](const absl::Status& cause) { OnEnd(cause); });
  connection_->Start();
}

void Dialer::OnEvents(std::vector<LinkEvent> events) {
  for (const LinkEvent& event : events) {
    if (std::holds_alternative<Confirmed>(event) || std::holds_alternative<Delivered>(event)) {
      backoff_.Reset();
    }
    if (std::holds_alternative<LinkUp>(event) || std::holds_alternative<InboundLinkUp>(event)) {
      LOG(INFO) << NameOf(role_) << " link up to " << Printable(broker().ToString());
      up_since_ = Clock::now();
      logged_errors_.clear();
    }
  }
  sink_(std::move(events));
}

void Dialer::OnEnd(const absl::Status& cause) {
  connection_.reset();
  const std::string error(Reason(cause));
  sink_({role_ == Role::kOutbound ? LinkEvent(LinkDown{broker().ToString(), error})
                                  : LinkEvent(InboundLinkDown{error})});
  if (up_since_ && Clock::now() - *up_since_ >= kProvingTime) backoff_.Reset();
  up_since_.reset();
  if (!wanted_) return;

  if (std::exchange(logged_errors_[broker_index_], error) != error) {
    LOG(WARNING) << "no " << NameOf(role_) << " link to "
                 << Printable(broker().ToString() + ": " + error);
  }
  broker_index_ = (broker_index_ + 1) % options_.brokers.size();
  timer_.expires_after(backoff_.Next(SystemRandom()));
  timer_.async_wait([this](std::error_code cancelled) {
    if (!cancelled) Dial();
  });
}

}  // namespace rr
