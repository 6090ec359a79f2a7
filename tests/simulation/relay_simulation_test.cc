// The real core against a model broker that refuses, reorders its confirms and drops the link.
// A phase of faults, then a calm one in which everything must drain. Replay with
// --gtest_random_seed.
#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <set>

#include "tests/support/core_harness.h"
#include "tests/support/matchers.h"

namespace rr::testing {
namespace {

using namespace std::chrono_literals;

class RelaySimulation {
 public:
  explicit RelaySimulation(uint64_t seed)
      : random_(seed), agent_({.group_window = seed % 4 == 0 ? 1U : 4096U}, seed) {}

  void Run() {
    agent_.BringLinkUp();
    for (int step = 0; step < 400; ++step) Disturb();
    calm_ = true;
    broken_.clear();
    for (int step = 0; step < 10'000 && agent_.Status().outbox().pending() > 0; ++step) {
      while (Route()) {
      }
      if (answers_.empty()) agent_.Wait(60s);
      while (!answers_.empty()) Answer();
    }
    EXPECT_EQ(agent_.Status().outbox().pending(), 0);
    EXPECT_EQ(agent_.Status().outbox().held(), 0);
    EXPECT_EQ(queued_, committed_);
    EXPECT_THAT(agent_.Faults(), IsEmpty());
  }

 private:
  bool OneIn(uint64_t odds) { return random_() % odds == 0; }
  std::string AnyOf(const std::string& prefix, int choices) {
    return prefix + std::to_string(random_() % choices);
  }

  void Disturb() {
    for (uint64_t i = random_() % 3; i > 0; --i) Commit();
    for (uint64_t i = random_() % 5; i > 0; --i) Route();
    for (uint64_t i = random_() % 5; i > 0 && !answers_.empty(); --i) Answer();
    if (OneIn(10)) agent_.Wait(Duration(random_() % 20'000));
    if (OneIn(15)) {
      const std::string name = OneIn(3) ? AnyOf("x", 2) : AnyOf("key", 3);
      if (broken_.erase(name) == 0) broken_.insert(name);
    }
    if (OneIn(40)) {
      EXPECT_THAT(agent_.Faults(), IsEmpty());
      OneIn(8) ? agent_.Restart() : agent_.Tell({LinkDown{}});
      ForgetChannel();
      agent_.BringLinkUp();
    }
  }

  void Commit() {
    api::Request request;
    api::Message& message = *request.mutable_commit()->add_messages();
    const uint64_t group = random_() % 6;
    if (group > 0) message.set_group(std::to_string(group));
    const bool wanders = group < 3 && OneIn(3);
    message.set_exchange(wanders ? AnyOf("x", 2) : "x0");
    message.set_routing_key(wanders ? AnyOf("key", 3) : "key" + std::to_string(group % 3));
    message.set_priority(OneIn(8) ? random_() % 10 : 0);
    committed_.insert(agent_.Call({request})[0].commit().message_ids(0));
  }

  // Takes one message off the wire.
  bool Route() {
    for (Publish& publish : agent_.Take<Publish>()) wire_.push_back(std::move(publish));
    if (wire_.empty()) return false;
    const Publish publish = std::move(wire_.front());
    wire_.pop_front();
    const storage::OutboxRecord& message = publish.message;
    CheckMark(publish);
    if (broken_.contains(message.exchange())) {
      ForgetChannel();
      agent_.Tell({ChannelClosed{404, "no exchange"}, ChannelOpened{}});
      return true;
    }
    Confirmed confirm{++tag_, /*multiple=*/false, /*accepted=*/true};
    if (broken_.contains(message.routing_key())) {
      agent_.Tell({Returned{message.id(), "NO_ROUTE"}});
    } else if (!calm_ && OneIn(30)) {
      confirm.accepted = false;
    } else {
      queued_.insert(message.id());
      positions_[message.link().chain()].insert(message.link().position());
    }
    answers_.push_back(confirm);
    return true;
  }

  // A receiver stops waiting for what the mark covers, so all of that must be in the queue.
  void CheckMark(const Publish& publish) {
    if (!publish.message.has_link()) return;
    const std::set<uint64_t>& arrived = positions_[publish.message.link().chain()];
    EXPECT_EQ(std::distance(arrived.begin(), arrived.upper_bound(publish.settled)),
              publish.settled);
    EXPECT_LT(publish.settled, publish.message.link().position());
  }

  void Answer() {
    if (OneIn(4)) std::swap(answers_.front(), answers_[random_() % answers_.size()]);
    const Confirmed confirm = answers_.front();
    answers_.pop_front();
    agent_.Tell({confirm});
  }

  void ForgetChannel() {
    agent_.Take<Publish>();
    wire_.clear();
    answers_.clear();
    tag_ = 0;
  }

  std::mt19937_64 random_;
  CoreHarness agent_;
  bool calm_ = false;
  // Exchanges that are missing, and routing keys that are unbound.
  std::set<std::string> broken_;
  std::deque<Publish> wire_;
  std::deque<Confirmed> answers_;
  uint64_t tag_ = 0;

  std::set<std::string> committed_;
  std::set<std::string> queued_;
  std::map<int64_t, std::set<uint64_t>> positions_;
};

TEST(RelaySimulationTest, EveryCommittedMessageArrivesAndEveryMarkIsTrue) {
  const uint64_t first_seed = ::testing::UnitTest::GetInstance()->random_seed() * uint64_t{100};
  for (uint64_t seed = first_seed; seed < first_seed + 30 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RelaySimulation(seed).Run();
  }
}

}  // namespace
}  // namespace rr::testing
