#include "tests/support/core_harness.h"

#include <glog/logging.h>

#include <utility>

#include "agent/protocol/json.h"
#include "storage/backup.h"
#include "storage/verify.h"

namespace rr::testing {
namespace {

// Unwinds the core from the middle of a turn.
struct Death {};

}  // namespace

api::Request ParseRequest(const std::string& json) {
  api::Request request;
  if (const MaybeError error = ReadJson(json, request)) LOG(FATAL) << error->message() << json;
  return request;
}

std::string ToJson(const google::protobuf::Message& message) {
  std::string json;
  AppendJson(message, json);
  return json;
}

CoreHarness::CoreHarness(CoreOptions options, uint64_t seed)
    : options_(std::move(options)), random_(seed) {
  Restart();
}

CoreHarness::CoreHarness(uint64_t seed, const CoreHarness& original)
    : clocks{}, boot_id("the clone's first boot"), options_(original.options_), random_(seed) {
  std::filesystem::remove(dir_.path());
  const absl::Status copied = storage::Backup(original.dir_.path(), dir_.path(), {});
  CHECK(copied.ok()) << copied;
  Restart();
}

void CoreHarness::TellAndDie(std::vector<LinkEvent> events) {
  dying_ = true;
  try {
    Tell(std::move(events));
  } catch (const Death&) {
    VLOG(1) << "the core died in the middle of a turn";
  }
  dying_ = false;
  core_.reset();
}

void CoreHarness::Restart(const std::function<void(const std::string& dir)>& meanwhile) {
  core_.reset();
  if (meanwhile) meanwhile(dir_.path());
  commands_.clear();
  const auto open = [this] { return storage::Store::Open(dir_.path(), options_.max_store_bytes); };
  core_.emplace(
      Core::Start(options_, {boot_id, clocks, std::ref(random_), open, [] { return Traffic(); }})
          .value());
  Connect(kApp, "app");
}

void CoreHarness::Connect(ClientId client, const std::string& application, bool is_operator) {
  core_->Connect(client, {.is_operator = is_operator});
  if (!application.empty()) Call(R"({"hello":{"application":")" + application + R"("}})", client);
}

void CoreHarness::Disconnect(ClientId client) {
  core_->BeginTurn(clocks);
  core_->Disconnect(client);
  FinishTurns();
}

api::Response CoreHarness::Call(const std::string& json, ClientId client) {
  return Call(std::vector{ParseRequest(json)}, client).at(0);
}

std::vector<api::Response> CoreHarness::Call(std::vector<api::Request> requests, ClientId client) {
  core_->BeginTurn(clocks);
  for (api::Request& request : requests) core_->Handle(client, request);
  FinishTurns();
  return TakeReplies();
}

void CoreHarness::Tell(std::vector<LinkEvent> events) {
  core_->BeginTurn(clocks);
  for (LinkEvent& event : events) core_->Handle(event);
  FinishTurns();
}

void CoreHarness::Wait(Duration time) {
  // The core gets the turns that it asks for and no others, so a missed wake-up shows.
  while (time > Duration::zero()) {
    std::optional<Duration> due = core_->TimeToNextTurn();
    if (due) *due -= clocks.since_boot - last_turn_;
    const Duration step = std::min(time, due.value_or(time));
    clocks.since_boot += step;
    clocks.since_1970 += step;
    time -= step;
    if (due == step) Tell({});
  }
}

void CoreHarness::BringLinkUp() {
  Tell({LinkUp{"amqp://test", /*frame_max=*/131072}, ChannelOpened{Epoch{1}}});
}

std::vector<std::string> CoreHarness::Faults() const {
  std::vector<std::string> faults;
  storage::Verify(storage::Store::OpenSnapshot(dir_.path()).value(),
                  [&](const std::string& fault) { faults.push_back(fault); });
  return faults;
}

void CoreHarness::FinishTurns() {
  last_turn_ = clocks.since_boot;
  for (int turns = 0; turns < 100'000; ++turns) {
    core_->FinishTurn(*this);
    if (core_->TimeToNextTurn() != Duration::zero()) return;
    core_->BeginTurn(clocks);
  }
  LOG(FATAL) << "the core never comes to rest";
}

void CoreHarness::Reply(ClientId /*client*/, const api::Response& response) {
  replies_.push_back(response);
}

void CoreHarness::Command(std::vector<LinkCommand> commands) {
  std::move(commands.begin(), commands.end(), std::back_inserter(commands_));
  if (dying_) throw Death();
}

}  // namespace rr::testing
