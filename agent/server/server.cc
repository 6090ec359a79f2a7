#include "agent/server/server.h"

#include <glog/logging.h>

#include <algorithm>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <csignal>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "agent/server/peer.h"
#include "base/status.h"

namespace rr {
namespace {

using Clock = std::chrono::steady_clock;
using Unix = asio::local::stream_protocol;

constexpr size_t kMaxPeers = 2048;
constexpr int kRoundsPerTurn = 16;
constexpr Duration kStopTime{2000};
constexpr Duration kAcceptRetryDelay{100};

}  // namespace

class Server::Loop final : public Effects {
 public:
  explicit Loop(Descriptor listener) : acceptor_(io_, Unix(), listener.Release()) {}

  void Post(std::vector<LinkEvent> events) {
    asio::post(io_, [this, events = std::move(events)]() mutable {
      std::move(events.begin(), events.end(), std::back_inserter(events_));
    });
  }

  absl::Status Run(Core& core, LinkCommandSink link) {
    link_ = std::move(link);
    signals_.async_wait([&](std::error_code /*error*/, int /*signal*/) { BeginStop(core); });
    Accept();
    while (true) {
      RR_RETURN_IF_ERROR(RunTurn(core));
      if (stop_by_ && (Clock::now() >= *stop_by_ || !HasWorkInHand(core))) return absl::OkStatus();
      AwaitInput(core);
    }
  }

  void Reply(ClientId client, const api::Response& response) override {
    Peer& peer = *peers_.at(client);
    if (peer.AddReply(response)) answered_.push_back(&peer);
  }

  void Command(std::vector<LinkCommand> commands) override {
    // Clients should not wait while the link's thread is woken.
    FlushReplies();
    link_(std::move(commands));
  }

 private:
  absl::Status RunTurn(Core& core) {
    core.BeginTurn(ReadClocks());
    // What comes in meanwhile may as well share the sync.
    for (int round = 0; round < kRoundsPerTurn && HasInput() && !core.TurnIsFull(); ++round) {
      for (const LinkEvent& event : std::exchange(events_, {})) core.Handle(event);
      ServePeers(core);
      io_.poll();
    }
    const absl::Status status = core.FinishTurn(*this);
    FlushReplies();
    return status;
  }

  void ServePeers(Core& core) {
    for (size_t left = awake_.size(); left > 0 && !stop_by_ && !core.TurnIsFull(); --left) {
      const auto peer = peers_.find(awake_.front());
      awake_.pop_front();
      if (peer == peers_.end()) continue;
      peer->second->Serve(core, arena_);
      if (peer->second->done()) {
        core.Disconnect(peer->first);
        peers_.erase(peer);
      }
    }
  }

  void FlushReplies() {
    for (Peer* peer : answered_) peer->Flush();
    answered_.clear();
  }

  bool HasInput() const { return !events_.empty() || (!awake_.empty() && !stop_by_); }

  void AwaitInput(const Core& core) {
    Clock::time_point until = stop_by_.value_or(Clock::time_point::max());
    if (const auto wait = core.TimeToNextTurn()) until = std::min(until, Clock::now() + *wait);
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
    const auto wake = [this, id] { awake_.push_back(id); };
    peers_.emplace(id, std::make_shared<Peer>(id, std::move(socket), wake));
    wake();
  }

  void BeginStop(Core& core) {
    LOG(INFO) << "stopping";
    stop_by_ = Clock::now() + kStopTime;
    core.StopPublishing();
  }

  bool HasWorkInHand(const Core& core) const {
    return core.AwaitsConfirms() || std::any_of(peers_.begin(), peers_.end(), [](const auto& peer) {
             return peer.second->has_replies();
           });
  }

  asio::io_context io_{1};
  Unix::acceptor acceptor_;
  asio::steady_timer accept_timer_{io_};
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  LinkCommandSink link_;

  absl::flat_hash_map<ClientId, std::shared_ptr<Peer>> peers_;
  uint64_t last_client_ = 0;
  std::deque<ClientId> awake_;
  std::vector<Peer*> answered_;
  std::vector<LinkEvent> events_;
  std::vector<char> arena_block_ = std::vector<char>(16 * kKiB);
  google::protobuf::Arena arena_{arena_block_.data(), arena_block_.size()};
  std::optional<Clock::time_point> stop_by_;
};

Server::Server(Descriptor listener) : loop_(std::make_unique<Loop>(std::move(listener))) {}

Server::~Server() = default;

void Server::Post(std::vector<LinkEvent> events) { loop_->Post(std::move(events)); }

absl::Status Server::Run(Core& core, LinkCommandSink link) {
  return loop_->Run(core, std::move(link));
}

}  // namespace rr
