#include "agent/link/session.h"

#include <algorithm>
#include <utility>

#include "agent/link/amqp_table.h"
#include "agent/link/consumers.h"
#include "agent/link/declarer.h"
#include "agent/link/publisher.h"
#include "base/overloaded.h"
#include "base/status.h"
#include "base/units.h"

namespace rr {

class Session::Protocol {
 public:
  Protocol(BrokerUrl url, std::chrono::seconds heartbeat, Role role, std::vector<LinkEvent>& events)
      : url_(std::move(url)),
        heartbeat_(heartbeat),
        role_(role),
        events_(events),
        publisher_(out_, events),
        declarer_(out_, events),
        consumers_(out_, events) {
    out_.output().assign("AMQP\0\0\x09\x01", 8);
  }

 private:
  friend class Session;
  enum class State : uint8_t { kStarting, kTuning, kOpening, kOpen, kClosing };

  absl::Status OnFrame(const Frame& frame) {
    if (frame.type == AMQP_FRAME_HEARTBEAT) return absl::OkStatus();
    if (frame.channel == 0) return OnConnectionFrame(frame);
    if (state_ == State::kClosing) return absl::OkStatus();
    if (state_ != State::kOpen) return Unexpected(frame);
    if (role_ == Role::kInbound) return consumers_.OnFrame(frame);
    return frame.channel == Publisher::kChannel ? publisher_.OnFrame(frame)
                                                : declarer_.OnFrame(frame);
  }

  absl::Status OnConnectionFrame(const Frame& frame) {
    const amqp_method_number_t method = frame.method;
    if (method == AMQP_CONNECTION_CLOSE_METHOD) return OnClose(frame.As<amqp_connection_close_t>());
    if (method == AMQP_CONNECTION_CLOSE_OK_METHOD) return absl::CancelledError("closed");
    if (state_ == State::kStarting && method == AMQP_CONNECTION_START_METHOD) {
      return LogIn(frame.As<amqp_connection_start_t>());
    }
    if (state_ == State::kTuning && method == AMQP_CONNECTION_TUNE_METHOD) {
      Tune(frame.As<amqp_connection_tune_t>());
    } else if (state_ == State::kOpening && method == AMQP_CONNECTION_OPEN_OK_METHOD) {
      Open();
    } else if (state_ == State::kOpen && method == AMQP_CONNECTION_BLOCKED_METHOD) {
      events_.emplace_back(
          LinkBlocked{true, fmt::format("the broker is blocked: {}",
                                        View(frame.As<amqp_connection_blocked_t>().reason))});
    } else if (state_ == State::kOpen && method == AMQP_CONNECTION_UNBLOCKED_METHOD) {
      events_.emplace_back(LinkBlocked{false});
    } else if (state_ != State::kClosing) {
      return Unexpected(frame);
    }
    return absl::OkStatus();
  }

  absl::Status LogIn(const amqp_connection_start_t& start) {
    const std::string_view mechanism = url_.external ? "EXTERNAL" : "PLAIN";
    if (View(start.mechanisms).find(mechanism) == std::string_view::npos) {
      return absl::PermissionDeniedError(
          fmt::format("the broker offers no {} login, only {}", mechanism, View(start.mechanisms)));
    }
    // The broker tells of these things only if the client says that it understands.
    AmqpTable capabilities;
    capabilities.AddFlag("authentication_failure_close");
    capabilities.AddFlag(role_ == Role::kOutbound ? "connection.blocked"
                                                  : "consumer_cancel_notify");
    AmqpTable client;
    client.AddText("product", "reliable-rabbit");
    client.AddTable("capabilities", capabilities.get());
    const std::string response = url_.external ? "" : '\0' + url_.user + '\0' + url_.password;
    out_.Send(0, AMQP_CONNECTION_START_OK_METHOD,
              amqp_connection_start_ok_t{client.get(), AmqpBytes(mechanism), AmqpBytes(response),
                                         AmqpBytes("en_US")});
    state_ = State::kTuning;
    return absl::OkStatus();
  }

  void Tune(const amqp_connection_tune_t& offer) {
    // An offer of 0 sets no limit.
    if (offer.frame_max != 0) {
      frame_max_ = std::clamp<uint32_t>(offer.frame_max, AMQP_FRAME_MIN_SIZE, kFrameMax);
    }
    if (offer.heartbeat != 0) {
      heartbeat_ = std::min(heartbeat_, std::chrono::seconds(offer.heartbeat));
    }
    out_.set_frame_max(frame_max_);
    out_.Send(0, AMQP_CONNECTION_TUNE_OK_METHOD,
              amqp_connection_tune_ok_t{offer.channel_max, frame_max_,
                                        static_cast<uint16_t>(heartbeat_.count())});
    out_.Send(0, AMQP_CONNECTION_OPEN_METHOD, amqp_connection_open_t{AmqpBytes(url_.vhost)});
    state_ = State::kOpening;
  }

  void Open() {
    state_ = State::kOpen;
    if (role_ == Role::kInbound) {
      events_.emplace_back(InboundLinkUp{});
      return;
    }
    events_.emplace_back(LinkUp{url_.ToString(), frame_max_});
    publisher_.Open();
  }

  absl::Status OnClose(const amqp_connection_close_t& close) {
    out_.Send(0, AMQP_CONNECTION_CLOSE_OK_METHOD, amqp_connection_close_ok_t{});
    if (close.reply_code >= AMQP_FRAME_ERROR) declarer_.OnFatalError(View(close.reply_text));
    const bool denied =
        close.reply_code == AMQP_ACCESS_REFUSED || close.reply_code == AMQP_NOT_ALLOWED;
    return {denied ? absl::StatusCode::kPermissionDenied : absl::StatusCode::kUnavailable,
            fmt::format("the broker closed the connection: {}", View(close.reply_text))};
  }

  const BrokerUrl url_;
  std::chrono::seconds heartbeat_;
  const Role role_;
  std::vector<LinkEvent>& events_;
  State state_ = State::kStarting;
  uint32_t frame_max_ = kFrameMax;
  FrameReader in_;
  FrameWriter out_;
  Publisher publisher_;
  Declarer declarer_;
  Consumers consumers_;
};

Session::Session(BrokerUrl url, std::chrono::seconds heartbeat, Role role,
                 std::vector<LinkEvent>& events)
    : protocol_(std::make_unique<Protocol>(std::move(url), heartbeat, role, events)) {}

Session::~Session() = default;

absl::Status Session::Receive(std::string_view bytes) {
  while (true) {
    const absl::StatusOr<const Frame*> frame = protocol_->in_.Next(bytes);
    if (!frame.ok() || *frame == nullptr) return frame.status();
    RR_RETURN_IF_ERROR(protocol_->OnFrame(**frame));
  }
}

void Session::Execute(const LinkCommand& command) {
  if (!is_open()) return;
  Protocol& protocol = *protocol_;
  const bool outbound = protocol.role_ == Role::kOutbound;
  std::visit(Overloaded{
                 [&](const Publish& publish) { protocol.publisher_.Execute(publish); },
                 [&](const DeclareTopology& declare) {
                   if (outbound) protocol.declarer_.Execute(declare);
                 },
                 [](const WantLink& /*want*/) {},
                 [&](const auto& consuming) {
                   if (!outbound) protocol.consumers_.Execute(consuming);
                 },
             },
             command);
}

void Session::SendHeartbeat() { protocol_->out_.SendHeartbeat(); }

void Session::Close() {
  protocol_->state_ = Protocol::State::kClosing;
  protocol_->out_.Send(0, AMQP_CONNECTION_CLOSE_METHOD,
                       amqp_connection_close_t{AMQP_REPLY_SUCCESS, AmqpBytes("goodbye")});
}

std::string& Session::output() { return protocol_->out_.output(); }

bool Session::is_open() const { return protocol_->state_ == Protocol::State::kOpen; }

bool Session::wants_input() const { return protocol_->consumers_.unsettled_bytes() < 4 * kMiB; }

std::chrono::seconds Session::heartbeat() const { return protocol_->heartbeat_; }

}  // namespace rr
