#include "tests/support/noise.h"
#include "tests/unit/inbox_fixture.h"

namespace rr::testing {
namespace {

using api::Error;

constexpr uint64_t kCap = 16 * kMiB;
constexpr size_t kBodyBytes = 50 * kKiB;

class SpaceTest : public InboxFixture {
 protected:
  explicit SpaceTest(std::optional<Policy> policy = std::nullopt)
      : InboxFixture({.policy = std::move(policy), .max_store_bytes = kCap}) {}

  api::Response Commit(const Transaction& transaction) {
    agent_.Wait(1ms);
    api::Response response = Ack({}, transaction);
    EXPECT_LE(agent_.Status().store().bytes(), kCap);
    return response;
  }

  api::Response Send(bool droppable = false, uint32_t priority = 0, const std::string& key = "k") {
    api::Message message;
    message.set_routing_key(key);
    message.mutable_body()->set_bytes(Noise(kBodyBytes));
    message.set_droppable(droppable);
    message.set_priority(priority);
    return Commit(Transaction().Send(message));
  }

  // Returns how many were accepted.
  template <class Attempt>
  int UntilFull(Attempt attempt) {
    int accepted = 0;
    api::Response response;
    while (accepted < 1000 && !(response = attempt(accepted)).has_error()) ++accepted;
    EXPECT_THAT(response, IsError(Error::STORE_FULL, ""));
    return accepted;
  }
};

TEST_F(SpaceTest, AFullStoreRefusesWhatOnlyAddsAndStillMoves) {
  Arrive({Foreign("a")});
  Commit(Transaction().Put("old", "x"));
  const int accepted = UntilFull([&](int) { return Send(); });
  EXPECT_GT(accepted * 50 * kKiB, kCap / 2);
  EXPECT_THAT(Commit(Transaction().Add("n", 1).Send("x", "", Noise(kBodyBytes))),
              IsError(Error::STORE_FULL, "16 MiB"));
  EXPECT_FALSE(agent_.Call(R"({"get":{"key":"n"}})").get().found());
  EXPECT_TRUE(agent_.Status().store().full());

  EXPECT_THAT(Commit(Transaction().Delete("old")), Succeeds());
  EXPECT_THAT(Ack(Receive(), Transaction().Send("x", "", Noise(kBodyBytes))), Succeeds());
  agent_.BringLinkUp();
  uint64_t tag = 0;
  while (const size_t sent = agent_.Take<Publish>().size()) {
    agent_.Tell({Confirmed{tag += sent, true, true}});
  }
  agent_.Tell({LinkDown{}});
  EXPECT_FALSE(agent_.Status().store().full());
  EXPECT_GE(UntilFull([&](int) { return Send(); }), accepted - 1);
}

TEST_F(SpaceTest, DeletingKeysMakesRoomAgain) {
  const auto put = [&](int i) {
    return Commit(Transaction().Put(std::to_string(i), Noise(kBodyBytes)));
  };
  const int accepted = UntilFull(put);
  EXPECT_GT(accepted * 50 * kKiB, kCap / 2);
  for (int i = 0; i < accepted / 2; ++i) {
    EXPECT_THAT(Commit(Transaction().Delete(std::to_string(i))), Succeeds());
  }
  EXPECT_THAT(Send(), Succeeds());
}

TEST_F(SpaceTest, DroppableMessagesThatAreAllHeadersAreDroppedToo) {
  api::Message message;
  message.set_routing_key("k");
  message.set_droppable(true);
  for (int i = 0; i < 400; ++i) {
    (*message.mutable_headers())["h"].set_bytes(Noise(kBodyBytes));
    ASSERT_THAT(Commit(Transaction().Send(message)), Succeeds()) << i;
  }
}

TEST_F(SpaceTest, DroppableMessagesGoOnlyAtTheCapLowestPriorityAndOldestFirst) {
  Send(/*droppable=*/false, 0, "kept");
  Send(/*droppable=*/true, 5, "urgent");
  for (int i = 0; i < 150; ++i) Send(/*droppable=*/true, 0, std::to_string(i));
  EXPECT_EQ(agent_.Status().outbox().dropped(), 0);
  for (int i = 150; i < 500; ++i) {
    ASSERT_THAT(Send(/*droppable=*/true, 0, std::to_string(i)), Succeeds());
  }

  const uint64_t dropped = agent_.Status().outbox().dropped();
  agent_.BringLinkUp();
  std::vector<std::string> keys;
  for (uint64_t tag = 1; tag <= 3; ++tag) {
    for (const Publish& publish : agent_.Take<Publish>()) {
      keys.push_back(publish.message.routing_key());
    }
    agent_.Tell({Confirmed{tag, false, true}});
  }
  keys.resize(3);
  EXPECT_THAT(keys, ElementsAre("urgent", "kept", std::to_string(dropped)));
}

TEST_F(SpaceTest, ARefusedCommitDropsNothingAndALowPriorityPushesOutNoHigher) {
  for (int i = 0; agent_.Status().outbox().dropped() == 0; ++i) Send(/*droppable=*/i < 5, 5);
  const uint64_t dropped = agent_.Status().outbox().dropped();
  EXPECT_THAT(Commit(Transaction().Send("x", "", std::string(kMiB, 'x'))),
              IsError(Error::STORE_FULL, ""));
  EXPECT_THAT(Send(/*droppable=*/true, 4), IsError(Error::STORE_FULL, ""));
  EXPECT_EQ(agent_.Status().outbox().dropped(), dropped);
  EXPECT_THAT(Send(/*droppable=*/true, 5), Succeeds());
}

class QuotaTest : public SpaceTest {
 protected:
  QuotaTest() : SpaceTest(Policy{{"app", {.exchanges = {"*"}, .queues = {"*"}, .quota = kMiB}}}) {}
};

TEST_F(QuotaTest, HoldsOneApplicationBackAndNoOther) {
  EXPECT_EQ(UntilFull([&](int) { return Send(); }), 20);
  agent_.Restart();
  EXPECT_THAT(Send(), IsError(Error::STORE_FULL, "quota of 1 MiB"));
  agent_.Connect(ClientId{2}, "other");
  EXPECT_THAT(agent_.Call(R"({"commit":{"messages":[{"exchange":"x"}]}})", ClientId{2}),
              Succeeds());
}

TEST_F(QuotaTest, CountsKeysToo) {
  EXPECT_LT(UntilFull([&](int i) {
              return Commit(Transaction().Put(std::to_string(i), Noise(kBodyBytes)));
            }),
            30);
}

}  // namespace
}  // namespace rr::testing
