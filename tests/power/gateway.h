// The real core on a real store, with one application and a broker that remember what they were
// told, so that each start can be held to it.
#pragma once

#include <fmt/core.h>

#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "agent/client/transaction.h"
#include "agent/core/core.h"
#include "agent/protocol/payload.h"
#include "base/overloaded.h"
#include "storage/inbox_keys.h"
#include "storage/reader.h"
#include "storage/verify.h"
#include "tests/power/disk_model.h"
#include "tests/support/core_harness.h"

namespace rr::testing {

// Commit n puts the key "c/n", adds 1 to "count" and sends a message. Incoming message n is acked
// with an add of 1 to "in/n".
class Gateway final : private Effects {
 public:
  // Small, so that flushes and compactions are frequent.
  static constexpr uint64_t kMaxBytes = 16 * kMiB;

  explicit Gateway(uint64_t seed) : random_(seed) {}

  // Works until the power goes. Returns why the agent would not start, if it would not.
  absl::Status Run(const std::string& dir, DiskModel& disk) {
    disk_ = &disk;
    commands_.clear();
    deliveries_.clear();
    consumer_.reset();
    absl::StatusOr<Core> core = Core::Start(
        {.max_store_bytes = kMaxBytes},
        {std::to_string(random_()), clocks_, std::ref(random_),
         [&] { return storage::Store::Open(dir, kMaxBytes); }, [] { return Traffic(); }});
    if (core.ok()) {
      core->Connect(kApp, {});
      for (int turn = 0; turn < 400 && !disk.is_cut(); ++turn) Turn(*core);
    }
    disk.Cut();
    return core.status();
  }

  // Returns the promises that the store breaks. What it shows of doubtful commits then stands.
  std::vector<std::string> Check(const std::string& dir) {
    const auto store = storage::Store::OpenSnapshot(dir);
    if (!store.ok()) {
      // Making the store was cut short.
      if (!std::filesystem::exists(dir + "/FORMAT") && !has_answered_) return {};
      return {store.status().ToString()};
    }
    storage::Verify(*store, [&](const std::string& fault) { faults_.push_back(fault); });
    storage::Reader reader(*store);
    CheckCommits(reader);
    CheckIncoming(reader);
    return std::exchange(faults_, {});
  }

  // How often each kind of answer was given to a commit.
  std::map<std::string, int> answers;

 private:
  static constexpr ClientId kApp{1};
  enum class Fate : uint8_t { kUnknown, kCommitted, kRefused };

  static std::string Body(uint32_t number) {
    std::mt19937_64 random(number);
    std::string body = std::to_string(number) + " ";
    const size_t size = random() % (random() % 8 == 0 ? 100'000 : 2000);
    while (body.size() < size) body += std::to_string(random());
    return body;
  }

  static std::string Value(storage::Reader& reader, const std::string& key) {
    return reader.Get(storage::StateKey({"app", key})).value_or(storage::StateRecord()).value();
  }

  void Expect(bool holds, std::string_view fault, uint64_t number) {
    if (!holds) faults_.push_back(fmt::format("{}: {}", fault, number));
  }

  uint32_t NumberOf(const storage::OutboxRecord& message) {
    const uint32_t number = std::stoul(message.body());
    Expect(message.body() == Body(number), "a payload was altered", number);
    return number;
  }

  void CheckCommits(storage::Reader& reader) {
    std::multiset<uint32_t> queued;
    for (auto cursor = reader.Scan(storage::OutboxRange()); cursor.Next();) {
      queued.insert(NumberOf(cursor.record()));
    }
    uint64_t count = 0;
    for (auto& [number, fate] : commits_) {
      const bool present = !Value(reader, fmt::format("c/{}", number)).empty();
      Expect(present || fate != Fate::kCommitted, "an acknowledged commit is lost", number);
      Expect(!present || fate != Fate::kRefused, "a refused commit took effect", number);
      Expect(present ? queued.count(number) == 1 || confirmed_.contains(number)
                     : !queued.contains(number),
             "a commit is partial", number);
      fate = present ? Fate::kCommitted : Fate::kRefused;
      count += present ? 1 : 0;
    }
    Expect(std::stoull("0" + Value(reader, "count")) == count, "the counter is not", count);
  }

  void CheckIncoming(storage::Reader& reader) {
    for (uint64_t number = 1; number <= incoming_; ++number) {
      const std::string id = std::to_string(number);
      const auto record = reader.Get(storage::ConsumeKey({"app", "q", "", id}));
      Expect(record || number > settled_, "a message acked to the broker is lost", number);
      Expect(Value(reader, "in/" + id) == (record && IsFinished(*record) ? "1" : ""),
             "a message did not take effect once", number);
    }
  }

  void Turn(Core& core) {
    clocks_.since_boot += Duration(random_() % 400);
    core.BeginTurn(clocks_);
    for (const LinkCommand& command : std::exchange(commands_, {})) Obey(core, command);
    for (const char* json : {R"({"hello":{"application":"app"}})", R"({"subscribe":{"queue":"q"}})",
                             R"({"receive":{"queue":"q","max":9}})"}) {
      api::Request request = ParseRequest(json);
      core.Handle(kApp, request);
    }
    for (uint64_t commits = random_() % 4; commits > 0; --commits) Commit(core);
    if (consumer_ && random_() % 2 == 0) {
      storage::InboxRecord message;
      message.set_message_id(std::to_string(++delivered_));
      incoming_ = std::max(incoming_, delivered_);
      Tell(core, Delivered{*consumer_, delivered_, message});
    }
    core.FinishTurn(*this);
  }

  void Commit(Core& core) {
    const auto number = static_cast<uint32_t>(commits_.size() + 1);
    commits_[number] = Fate::kUnknown;
    Transaction transaction;
    transaction.Put(fmt::format("c/{}", number), "x").Add("count", 1);
    transaction.Send("x", "k", Body(number), number % 2 == 0 ? "group" : "");
    for (const api::Delivery& delivery : std::exchange(deliveries_, {})) {
      transaction.Ack(delivery).Add("in/" + delivery.message_id(), 1);
    }
    api::Request request;
    request.set_id(number);
    *request.mutable_commit() = std::move(transaction).commit();
    core.Handle(kApp, request);
  }

  static void Tell(Core& core, LinkEvent event) { core.Handle(event); }

  void Obey(Core& core, const LinkCommand& command) {
    std::visit(Overloaded{
                   [&](const WantLink& want) {
                     if (want.role == Role::kInbound || !want.wanted) consumer_.reset();
                     if (!want.wanted) return;
                     if (want.role == Role::kInbound) return Tell(core, InboundLinkUp{});
                     tag_ = 0;
                     Tell(core, LinkUp{"amqp://test", /*frame_max=*/131072});
                     Tell(core, ChannelOpened{Epoch{1}});
                   },
                   [&](const Publish& publish) {
                     confirmed_.insert(NumberOf(publish.message));
                     Tell(core, Confirmed{.tag = ++tag_, .accepted = true});
                   },
                   [&](const InspectQueue& inspect) { Tell(core, QueueInspected{inspect.epoch}); },
                   [&](const StartConsumer& start) {
                     consumer_ = start.epoch;
                     delivered_ = settled_;
                   },
                   [](const auto& /*other*/) {},
               },
               command);
  }

  void Reply(ClientId /*client*/, const api::Response& response) override {
    if (disk_->is_cut()) return;
    for (const api::Delivery& delivery : response.receive().deliveries()) {
      deliveries_.push_back(delivery);
    }
    if (response.id() == 0) return;
    has_answered_ |= response.has_commit();
    const api::Error::Code code = response.error().code();
    ++answers[response.has_commit() ? "committed" : api::Error::Code_Name(code)];
    if (code == api::Error::OUTCOME_UNKNOWN) return;
    Fate& fate = commits_.at(response.id());
    fate = response.has_commit() ? Fate::kCommitted : Fate::kRefused;
  }

  void Command(std::vector<LinkCommand> commands) override {
    if (disk_->is_cut()) return;
    for (LinkCommand& command : commands) {
      if (const auto* publish = std::get_if<Publish>(&command)) {
        // Whatever its sender was told, the broker has seen it now.
        Fate& fate = commits_.at(NumberOf(publish->message));
        Expect(fate != Fate::kRefused, "a refused commit was published",
               NumberOf(publish->message));
        fate = Fate::kCommitted;
      } else if (const auto* settle = std::get_if<SettleDeliveries>(&command)) {
        settled_ = std::max(settled_, settle->tag);
        ++answers["acks to the broker"];
      }
      commands_.push_back(std::move(command));
    }
  }

  std::mt19937_64 random_;
  DiskModel* disk_ = nullptr;
  ClockReading clocks_{.since_boot = Duration(1000)};
  std::vector<std::string> faults_;

  std::map<uint32_t, Fate> commits_;
  bool has_answered_ = false;
  std::vector<api::Delivery> deliveries_;

  std::vector<LinkCommand> commands_;
  uint64_t tag_ = 0;
  std::set<uint32_t> confirmed_;
  std::optional<Epoch> consumer_;
  // Incoming messages: the most that there have been, and the last delivered and acked.
  uint64_t incoming_ = 0;
  uint64_t delivered_ = 0;
  uint64_t settled_ = 0;
};

}  // namespace rr::testing
