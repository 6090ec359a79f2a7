// The agent as a state machine, with no sockets, threads or clocks.
//
// It is stepped in turns. A turn takes requests and link events, and yields one write batch and
// some effects. The batch is made durable, and only then are the effects released.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/core/client_id.h"
#include "agent/core/link_messages.h"
#include "agent/core/options.h"
#include "agent/protocol/api.pb.h"
#include "base/system.h"
#include "storage/store.h"

namespace rr {

struct Credentials {
  uint32_t uid = 0;
  // Root, or the agent's own user.
  bool is_operator = false;
};

class Effects {
 public:
  virtual ~Effects() = default;
  virtual void Reply(ClientId client, const api::Response& response) = 0;
  virtual void Command(std::vector<LinkCommand> commands) = 0;
};

class Core {
 public:
  struct Machine {
    std::string boot_id;
    ClockReading clocks;
    std::function<uint64_t()> random;
    std::function<absl::StatusOr<storage::Store>()> open_store;
    std::function<Traffic()> traffic;
  };

  // Fails if the store is refused. A full disk is waited out, now and later, as is any failure of
  // an open store: meanwhile `status` says why, and other requests get UNAVAILABLE.
  static absl::StatusOr<Core> Start(CoreOptions options, Machine machine);
  Core(Core&&) noexcept;
  ~Core();

  void BeginTurn(const ClockReading& clocks);

  void Connect(ClientId client, Credentials credentials);
  // A request sees the earlier ones of its turn. Takes its payloads, and returns the size of the
  // reply that now waits.
  size_t Handle(ClientId client, api::Request& request);
  // Answers, in its place among the client's replies, a request that could not be read.
  size_t Refuse(ClientId client, uint32_t request_id, api::Error error);
  void Disconnect(ClientId client);
  // Takes the event's contents.
  void Handle(LinkEvent& event);

  // Whether further requests should wait for the next turn.
  bool TurnIsFull() const;
  bool TurnMustSync() const;

  void FinishTurn(Effects& effects);

  // For monitoring, at any time. It may count a turn that is not yet synced.
  api::StatusReply Status(const ClockReading& clocks);

  // How long until a turn is due even with no input.
  std::optional<Duration> TimeToNextTurn() const;

  // Publishes and delivers nothing more, but goes on taking confirms.
  void BeginStop();
  bool AwaitsConfirms() const;

 private:
  struct State;
  explicit Core(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace rr
