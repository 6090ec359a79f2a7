#include "tests/unit/inbox_fixture.h"

namespace rr::testing {
namespace {

using std::chrono::days;

class RetentionTest : public InboxFixture {
 protected:
  using InboxFixture::InboxFixture;

  bool IsReplayed(const std::string& key) {
    return Ack({}, Transaction().IdempotencyKey(key)).commit().replayed();
  }

  // Commits to the group, has the broker confirm all, and returns the message's position.
  uint64_t NextPosition() {
    Ack({}, Transaction().Send("x", "", "", "g"));
    agent_.Tell({LinkDown{}});
    agent_.Take<Publish>();
    agent_.BringLinkUp();
    uint64_t position = 0;
    uint64_t tag = 0;
    for (auto sent = agent_.Take<Publish>(); !sent.empty(); sent = agent_.Take<Publish>()) {
      position = sent.back().message.link().position();
      agent_.Tell({Confirmed{tag += sent.size(), true, true}});
    }
    agent_.Tell({LinkDown{}});
    return position;
  }
};

TEST_F(RetentionTest, ConsumeRecordsReachThirtyDays) {
  Arrive({Foreign("a")});
  ConsumeAll();
  agent_.Wait(days(30));
  Restart();
  EXPECT_EQ(agent_.Status().inbox().consume_records_reach_seconds(), 30 * 86400);
  Arrive({Foreign("a")});
  EXPECT_THAT(ConsumeAll(), IsEmpty());
  agent_.Wait(1h);
  Arrive({Foreign("a")});
  EXPECT_THAT(ConsumeAll(), ElementsAre("a"));
}

TEST_F(RetentionTest, IdempotencyKeysLastSevenDays) {
  IsReplayed("k");
  agent_.Wait(days(7));
  EXPECT_TRUE(IsReplayed("k"));
  agent_.Wait(1h);
  EXPECT_FALSE(IsReplayed("k"));
}

TEST_F(RetentionTest, AChainLastsTenDaysFromItsLastMessageAndWhileAnyIsUnsent) {
  EXPECT_EQ(NextPosition(), 1);
  agent_.Wait(days(9));
  EXPECT_EQ(NextPosition(), 2);
  agent_.Wait(days(9));
  Ack({}, Transaction().Send("x", "", "", "g"));
  agent_.Wait(days(100));
  EXPECT_EQ(NextPosition(), 4);
  agent_.Wait(days(10) + 1h);
  EXPECT_EQ(NextPosition(), 1);
}

TEST_F(RetentionTest, AHeldMessageKeepsItsPlaceHoweverLongItWaits) {
  Arrive({Chained("a", 1, 0), Chained("a", 3, 1)});
  agent_.Wait(days(400));
  Arrive({Chained("a", 4, 2)});
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-1", "a-3 gap", "a-4"));
}

TEST_F(RetentionTest, AClockStepExpiresNothing) {
  IsReplayed("k");
  agent_.clocks.since_1970 += days(57 * 365);
  agent_.clocks.synchronised = true;
  agent_.boot_id = "second boot";
  Restart();
  agent_.Wait(2h);
  EXPECT_TRUE(IsReplayed("k"));
}

class SmallStoreTest : public RetentionTest {
 protected:
  SmallStoreTest() : RetentionTest({.max_store_bytes = 16 * kMiB}) {}

  static std::string Key(int number) { return fmt::format("{:500}", number); }
};

TEST_F(SmallStoreTest, RecordsBeyondTheirShareOfTheCapGoOldestFirst) {
  for (int i = 0; i < 2000; ++i) {
    IsReplayed(Key(i));
    agent_.Wait(1ms);
  }
  EXPECT_TRUE(IsReplayed(Key(1999)));
  EXPECT_TRUE(IsReplayed(Key(1500)));
  EXPECT_FALSE(IsReplayed(Key(1000)));
}

TEST_F(SmallStoreTest, ChainsWithUnsentMessagesAreKeptBeyondTheirShareAndTheAgentComesToRest) {
  Transaction transaction;
  for (int i = 0; i < 9000; ++i) transaction.Send("x", "", "", std::to_string(i));
  EXPECT_THAT(Ack({}, transaction), Succeeds());
  agent_.Wait(days(100));
}

}  // namespace
}  // namespace rr::testing
