// The real core on a real store, with the test in the place of the sockets, the link and the clock.
#pragma once

#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "agent/core/core.h"
#include "tests/support/temp_dir.h"

namespace rr::testing {

// The text must be a valid request.
api::Request ParseRequest(const std::string& json);
std::string ToJson(const google::protobuf::Message& message);

class CoreHarness final : private Effects {
 public:
  static constexpr ClientId kApp{1};

  // kApp has said hello as "app".
  explicit CoreHarness(CoreOptions options = {}, uint64_t seed = 1);

  // Starts on a copy of the other's store, as a machine of its own.
  CoreHarness(uint64_t seed, const CoreHarness& original);

  // Closes the store and opens it again, with the link down.
  void Restart(const std::function<void(const std::string& dir)>& meanwhile = {});
  // Like Tell, but the core dies as soon as it has let a command out. Restart must come next.
  void TellAndDie(std::vector<LinkEvent> events);

  // Each runs one turn with the input, and then any turns that are due.
  api::Response Call(const std::string& json, ClientId client = kApp);
  std::vector<api::Response> Call(std::vector<api::Request> requests, ClientId client = kApp);
  void Tell(std::vector<LinkEvent> events);
  void Connect(ClientId client, const std::string& application, bool is_operator = true);
  void Disconnect(ClientId client);
  void Wait(Duration time);

  // Those that came later than their requests.
  std::vector<api::Response> TakeReplies() { return std::exchange(replies_, {}); }
  void BringLinkUp();
  api::StatusReply Status() { return Call(R"({"status":{}})").status(); }
  // What `rr-dump verify` would find.
  std::vector<std::string> Faults() const;

  // Whether the core would sleep for ever, if left alone.
  bool IsAtRest() const { return !core_->TimeToNextTurn(); }

  std::vector<LinkCommand> TakeCommands() { return std::exchange(commands_, {}); }
  // The commands of this kind since the last call.
  template <class Command>
  std::vector<Command> Take() {
    std::vector<Command> taken;
    std::erase_if(commands_, [&](LinkCommand& command) {
      auto* wanted = std::get_if<Command>(&command);
      if (wanted != nullptr) taken.push_back(std::move(*wanted));
      return wanted != nullptr;
    });
    return taken;
  }

  ClockReading clocks{.since_boot = Duration(1000)};
  std::string boot_id = "first boot";

 private:
  void Reply(ClientId client, const api::Response& response) override;
  void Command(std::vector<LinkCommand> commands) override;
  void FinishTurns();

  const CoreOptions options_;
  std::mt19937_64 random_;
  TempDir dir_;
  std::optional<Core> core_;
  Duration last_turn_{};
  bool dying_ = false;
  std::vector<api::Response> replies_;
  std::vector<LinkCommand> commands_;
};

}  // namespace rr::testing
