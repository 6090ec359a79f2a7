#include "agent/server/server.h"

#include <glog/logging.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <csignal>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "agent/server/gathering.h"
#include "agent/server/metrics.h"
#include "agent/server/metrics_endpoint.h"
#include "agent/server/peer.h"

namespace rr {
namespace {

using Clock = std::chrono::steady_clock;
using Unix = asio::local::stream_protocol;

constexpr size_t kMaxPeers = 2048;
constexpr int kRoundsPerTurn = 16;
constexpr Duration kStopTime{2000};
constexpr Duration kAcceptRetryDelay{100};

Credentials CredentialsOf(Peer::Socket& socket) {
  ucred peer{.uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof(peer);
  getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return {peer.uid, peer.uid == 0 || peer.uid == geteuid()};
}

// Runs only while this thread waits.
Clock::duration TimeOffCpu() {
  timespec busy{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &busy);
  return Clock::now().time_since_epoch() - std::chrono::seconds(busy.tv_sec) -
         std::chrono::nanoseconds(busy.tv_nsec);
}

}  // namespace

class Server::Loop final : public Effects {
 public:
  explicit Loop(Descriptor listener) : acceptor_(io_, Unix(), listener.Release()) {}

  ~Loop() override { large_requests_.Close(); }

  void Post(std::vector<LinkEvent> events) {
    asio::post(io_, [this, events = std::move(events)]() mutable {
      std::move(events.begin(), events.end(), std::back_inserter(events_));
    });
  }

  absl::Status ServeMetrics(const std::string& address) {
    return metrics_.emplace(io_, [this] { return FormatMetrics(core_->Status(ReadClocks())); })
        .Listen(address);
  }

  void Run(Core& core, LinkCommandSink link) {
    core_ = &core;
    link_ = std::move(link);
    signals_.async_wait([&](std::error_code /*error*/, int /*signal*/) { BeginStop(); });
    Accept();
    sd_notify(0, "READY=1");
    if (uint64_t microseconds = 0; sd_watchdog_enabled(0, &microseconds) > 0) {
      FeedWatchdog(std::chrono::microseconds(microseconds / 3));
    }
    while (true) {
      RunTurn();
      if (stop_by_ && (Clock::now() >= *stop_by_ || !HasWorkInHand())) return;
      AwaitInput();
    }
  }

  void Reply(ClientId client, const api::Response& response) override {
    const auto peer = peers_.find(client);
    if (peer != peers_.end() && peer->second->AddReply(response)) {
      answered_.push_back(peer->second.get());
    }
  }

  void Command(std::vector<LinkCommand> commands) override {
    // Clients should not wait while the link's thread is woken.
    FlushReplies();
    link_(std::move(commands));
  }

 private:
  void RunTurn() {
    core_->BeginTurn(ReadClocks());
    gathering_.BeginTurn();
    // What comes in meanwhile may as well share the sync.
    for (int round = 0; !core_->TurnIsFull(); ++round) {
      if ((round >= kRoundsPerTurn || !HasInput()) && !GatherMore()) break;
      for (LinkEvent& event : std::exchange(events_, {})) core_->Handle(event);
      ServePeers();
      io_.poll();
    }
    const bool syncs = core_->TurnMustSync();
    const Clock::duration waited_before = syncs ? TimeOffCpu() : Clock::duration();
    core_->FinishTurn(*this);
    if (syncs) gathering_.OnSynced(Clock::now(), TimeOffCpu() - waited_before);
    FlushReplies();
  }

  // Whether input came soon enough to be worth holding up the sync.
  bool GatherMore() {
    const auto until = core_->TurnMustSync() ? gathering_.Patience(Clock::now()) : std::nullopt;
    if (!until) return false;
    // run_one_until would round up to a millisecond.
    asio::steady_timer alarm(io_, *until);
    alarm.async_wait([](std::error_code /*error*/) {});
    while (!HasInput() && Clock::now() < *until) io_.run_one();
    return HasInput();
  }

  void ServePeers() {
    for (size_t left = awake_.size(); left > 0 && !stop_by_ && !core_->TurnIsFull(); --left) {
      const auto peer = peers_.find(awake_.front());
      awake_.pop_front();
      if (peer == peers_.end()) continue;
      const size_t before = peer->second->unanswered();
      peer->second->Serve(*core_, arena_);
      gathering_.Count(peer->first, peer->second->unanswered() - before);
      if (peer->second->done()) {
        core_->Disconnect(peer->first);
        peers_.erase(peer);
      }
    }
  }

  void FlushReplies() {
    for (Peer* peer : answered_) peer->Flush();
    answered_.clear();
  }

  bool HasInput() const { return !events_.empty() || (!awake_.empty() && !stop_by_); }

  void AwaitInput() {
    Clock::time_point until = stop_by_.value_or(Clock::time_point::max());
    if (const auto wait = core_->TimeToNextTurn()) until = std::min(until, Clock::now() + *wait);
    if (HasInput() || until <= Clock::now()) {
      io_.poll();
    } else if (until == Clock::time_point::max()) {
      io_.run_one();
    } else {
      io_.run_one_until(until);
    }
  }

  void Accept() {
    acceptor_.async_accept([this](std::error_code error, Peer::Socket socket) {
      if (stop_by_) return;
      if (!error) {
        Admit(std::move(socket));
        return Accept();
      }
      LOG_EVERY_T(WARNING, 60) << "cannot accept a client: " << error.message();
      accept_timer_.expires_after(kAcceptRetryDelay);
      accept_timer_.async_wait([this](std::error_code /*error*/) { Accept(); });
    });
  }

  void Admit(Peer::Socket socket) {
    if (peers_.size() == kMaxPeers) {
      LOG_EVERY_T(WARNING, 60) << "turning clients away: " << kMaxPeers << " are connected";
      return;
    }
    const ClientId id{++last_client_};
    core_->Connect(id, CredentialsOf(socket));
    const auto wake = [this, id] { awake_.push_back(id); };
    peers_.emplace(
        id, std::make_shared<Peer>(id, std::move(socket), large_requests_, unread_replies_, wake));
    wake();
  }

  // From this thread, so that systemd restarts an agent whose turns have stopped.
  void FeedWatchdog(std::chrono::microseconds period) {
    sd_notify(0, "WATCHDOG=1");
    watchdog_timer_.expires_after(period);
    watchdog_timer_.async_wait([this, period](std::error_code /*error*/) { FeedWatchdog(period); });
  }

  void BeginStop() {
    sd_notify(0, "STOPPING=1");
    LOG(INFO) << "stopping";
    stop_by_ = Clock::now() + kStopTime;
    core_->BeginStop();
  }

  bool HasWorkInHand() const {
    return core_->AwaitsConfirms() ||
           std::any_of(peers_.begin(), peers_.end(),
                       [](const auto& peer) { return peer.second->has_replies(); });
  }

  // Before the handlers and the peers, which use them as they end.
  LargeRequests large_requests_;
  UnreadReplies unread_replies_;
  asio::io_context io_{1};
  Unix::acceptor acceptor_;
  asio::steady_timer accept_timer_{io_};
  asio::steady_timer watchdog_timer_{io_};
  std::optional<MetricsEndpoint> metrics_;
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  Core* core_ = nullptr;
  LinkCommandSink link_;

  absl::flat_hash_map<ClientId, std::shared_ptr<Peer>> peers_;
  uint64_t last_client_ = 0;
  Gathering gathering_;
  std::deque<ClientId> awake_;
  std::vector<Peer*> answered_;
  std::vector<LinkEvent> events_;
  std::vector<char> arena_block_ = std::vector<char>(16 * kKiB);
  google::protobuf::Arena arena_{arena_block_.data(), arena_block_.size()};
  std::optional<Clock::time_point> stop_by_;
};

Server::Server(Descriptor listener) : loop_(std::make_unique<Loop>(std::move(listener))) {}

Server::~Server() = default;

absl::Status Server::ServeMetrics(const std::string& address) {
  return loop_->ServeMetrics(address);
}

void Server::Post(std::vector<LinkEvent> events) { loop_->Post(std::move(events)); }

void Server::Run(Core& core, LinkCommandSink link) { loop_->Run(core, std::move(link)); }

}  // namespace rr
