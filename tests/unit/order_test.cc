#include <algorithm>
#include <random>

#include "tests/unit/inbox_fixture.h"

namespace rr::testing {
namespace {

class OrderTest : public InboxFixture {
 protected:
  // The link is up, and the queue holds this many messages.
  void Idle(Duration time, uint32_t messages = 0) {
    for (; time > 0s; time -= 100ms) {
      agent_.Wait(100ms);
      AnswerInspections(messages, /*consumers=*/1);
    }
  }
};

TEST_F(OrderTest, ShuffledAndDoubledArrivalsAreConsumedOnceInOrder) {
  std::mt19937 random(::testing::UnitTest::GetInstance()->random_seed());
  for (int chain = 1; chain <= 30; ++chain) {
    std::vector<storage::InboxRecord> arrivals;
    std::vector<std::string> expected;
    std::string previous_run;
    for (int position = 1, restarts = 0; position <= 20; ++position) {
      restarts += random() % 5 == 0 ? 1 : 0;
      const std::string run = fmt::format("c{}r{}", chain, restarts);
      arrivals.insert(arrivals.end(), 1 + random() % 2,
                      Chained(run, position, 0, previous_run, chain));
      expected.push_back(arrivals.back().message_id());
      previous_run = run;
    }
    std::shuffle(arrivals.begin(), arrivals.end(), random);
    std::vector<std::string> consumed;
    for (const storage::InboxRecord& message : arrivals) {
      Arrive({message});
      if (random() % 3 != 0) continue;
      for (const std::string& name : ConsumeAll()) consumed.push_back(name);
    }
    for (const std::string& name : ConsumeAll()) consumed.push_back(name);
    ASSERT_EQ(consumed, expected);
  }
}

TEST_F(OrderTest, WhateverIsLostTheRestKeepTheirOrderOnceAMarkCoversThem) {
  std::mt19937 random(::testing::UnitTest::GetInstance()->random_seed());
  for (int chain = 1; chain <= 60; ++chain) {
    const std::string run = fmt::format("c{}", chain);
    std::vector<storage::InboxRecord> arrivals;
    std::vector<std::string> expected;
    for (int position = 1, last = 0; position <= 15; ++position) {
      if (position < 15 && random() % 3 == 0) continue;
      arrivals.push_back(Chained(run, position, position == 15 ? 14 : 0, "", chain));
      expected.push_back(arrivals.back().message_id() + (last == position - 1 ? "" : " gap"));
      last = position;
    }
    std::shuffle(arrivals.begin(), arrivals.end() - 1, random);
    Arrive(arrivals);
    ASSERT_EQ(ConsumeAll(), expected);
  }
}

TEST_F(OrderTest, AReceiverThatJoinsMidChainGoesOnOnceAMarkSaysSo) {
  Arrive({Chained("a", 5, 3)});
  EXPECT_THAT(ConsumeAll(), IsEmpty());
  EXPECT_EQ(ToJson(Status().gaps(0)), R"({"message_id":"a-5","group":"g","waits_for":"a-4"})");
  Restart();
  Arrive({Chained("a", 6, 4)});
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-5 gap", "a-6"));
}

TEST_F(OrderTest, MarksWaitUntilScrambledRedeliveriesHaveAllCome) {
  Arrive({Chained("a", 3, 2), Chained("a", 5, 4)}, /*redelivered=*/true);
  EXPECT_THAT(ConsumeAll(), IsEmpty());
  Restart();
  Arrive({Chained("a", 2, 1), Chained("a", 1, 0)}, /*redelivered=*/true);
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-1", "a-2", "a-3"));
  Idle(1s);
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-5 gap"));

  Arrive({Chained("a", 7, 6)}, /*redelivered=*/true);
  Arrive({Foreign("fresh")});
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-7 gap", "fresh"));
}

TEST_F(OrderTest, AMarkIsTakenFromADuplicateToo) {
  Arrive({Chained("a", 5, 3), Chained("a", 5, 4)});
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-5 gap"));
}

TEST_F(OrderTest, PastAGapAMessageStaysBehindTheEarlierOnesThatAreThere) {
  Arrive({Chained("a", 1, 0), Chained("a", 3, 2)});
  const auto first = Receive(1);
  EXPECT_THAT(Receive(), IsEmpty());
  Ack(first);
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-3 gap"));
}

TEST_F(OrderTest, ThatHoldsAcrossRestartsOfTheSenderEvenIfAWholeRunWasLost) {
  Arrive(
      {Chained("a", 1, 0), Chained("b", 3, 2, "a"), Chained("c", 5, 4), Chained("e", 7, 6, "d")});
  for (const char* name : {"a-1", "b-3 gap", "c-5 gap", "e-7 gap"}) {
    const auto next = Receive(1);
    EXPECT_THAT(Names(next), ElementsAre(name));
    EXPECT_THAT(Receive(), IsEmpty());
    Ack(next);
  }
}

TEST_F(OrderTest, AMarkFromAfterARestartClosesAGapFromBeforeIt) {
  Arrive({Chained("a", 3, 0), Chained("b", 4, 3, "a")});
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-3 gap", "b-4"));
}

TEST_F(OrderTest, AMessageThatWasGivenUpAndLandsAnywayIsMarkedLate) {
  Arrive({Chained("a", 1, 0), Chained("b", 4, 3, "a")});
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-1", "b-4 gap"));
  Arrive({Chained("a", 2, 1), Chained("a", 3, 1), Chained("b", 5, 4)});
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-2 late", "a-3 late", "b-5"));
}

TEST_F(OrderTest, AMessageIsMarkedLateEvenIfItsRunIsNew) {
  Arrive({Chained("a", 1, 0), WithLineage(Chained("c", 5, 4), "b:3,a:1")});
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-1", "c-5 gap"));
  Arrive({Chained("b", 2, 1, "a"), Chained("b", 3, 1)});
  EXPECT_THAT(ConsumeAll(), ElementsAre("b-2 late", "b-3 late"));
}

TEST_F(OrderTest, AMessageIsMarkedLateEvenIfItComesBeforeAllThatWereSeen) {
  Arrive({WithLineage(Chained("b", 3, 2), "a:1")});
  EXPECT_THAT(ConsumeAll(), ElementsAre("b-3 gap"));
  Arrive({Chained("a", 1, 0)});
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-1 late"));
}

TEST_F(OrderTest, ARunThatComesAfterTheNextOneStillGoesFirstAndTakesItsMark) {
  Arrive({Chained("a", 1, 0), Chained("c", 7, 6), Chained("b", 3, 0),
          WithLineage(Chained("c", 6, 0), "b:4,a:1")},
         /*redelivered=*/true);
  Idle(1s);
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-1", "b-3 gap", "c-6 gap", "c-7"));
}

TEST_F(OrderTest, AClonesHoleDoesNotMakeTheOriginalsMessagesLate) {
  Arrive({Chained("a", 1, 0), Chained("clone", 3, 2), Chained("a", 2, 1)});
  EXPECT_THAT(ConsumeAll(), ::testing::UnorderedElementsAre("a-1", "clone-3 gap", "a-2"));
}

TEST_F(OrderTest, AClonesMarkFreesNoOtherClonesMessageAndMakesNoneLate) {
  for (const bool introduced : {true, false}) {
    const int chain = introduced ? 1 : 2;
    const auto run = [&](const char* name) { return fmt::format("{}{}", name, chain); };
    Arrive({Chained(run("image"), 1, 0, "", chain), Chained(run("x"), 3, 0, "", chain)});
    const storage::InboxRecord other = Chained(run("y"), 9, 8, "", chain);
    Arrive({introduced ? WithLineage(other, run("image") + ":1") : other});
    std::vector<std::string> consumed = ConsumeAll();
    EXPECT_EQ(consumed.size(), introduced ? 2 : 1) << "with no lineage, y waits for x";
    Arrive({Chained(run("x"), 2, 1, run("image"), chain), Chained(run("x"), 4, 1, "", chain)});
    for (const std::string& name : ConsumeAll()) consumed.push_back(name);
    EXPECT_EQ(std::erase(consumed, run("y") + "-9 gap"), 1);
    EXPECT_THAT(consumed, ElementsAre(run("image") + "-1", run("x") + "-2", run("x") + "-3",
                                      run("x") + "-4"));
  }
}

TEST_F(OrderTest, AMarkStopsWhereACloneLeftARunThatWentOn) {
  Arrive({Chained("a", 1, 0), Chained("clone", 2, 1, "a"), Chained("a", 3, 1),
          Chained("clone", 5, 4), Chained("a", 2, 1)});
  EXPECT_THAT(ConsumeAll(),
              ::testing::UnorderedElementsAre("a-1", "a-2", "a-3", "clone-2", "clone-5 gap"));
}

TEST_F(OrderTest, AClonesMessageThatFollowsALateOneOvertakesNothing) {
  Arrive({Chained("a", 1, 0)});
  const auto first = Receive();
  Arrive({Chained("x", 4, 3, "a"), Chained("a", 3, 2), Chained("y", 4, 3, "a")});
  Arrive({Chained("x", 7, 6), Chained("x", 6, 5), Chained("z", 7, 6, "x")});
  EXPECT_THAT(Names(Receive()), IsEmpty());
  Nack(first.at(0));
  EXPECT_THAT(Names(Receive()), IsEmpty());
  agent_.Wait(1min);
  const std::vector<std::string> consumed = ConsumeAll();
  ASSERT_THAT(consumed, ::testing::UnorderedElementsAre("a-1", "x-4 gap", "a-3 gap late", "y-4",
                                                        "x-7 gap", "x-6 gap late", "z-7"));
  EXPECT_EQ(consumed.front(), "a-1");
}

TEST_F(OrderTest, ALineageThatComesAfterTheFirstWasDroppedClosesTheGapsBehindIt) {
  Arrive({Chained("a", 3, 0), Chained("c", 9, 8)});
  EXPECT_THAT(ConsumeAll(), IsEmpty());
  Arrive({WithLineage(Chained("c", 10, 8), "b:6,a:4")});
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-3 gap", "c-9 gap", "c-10"));
}

TEST_F(OrderTest, ALineageThatMakesNoSenseHoldsNothingUp) {
  std::string endless;
  for (int position = 5000; position > 0; --position) endless += fmt::format("r{0}:{0},", position);
  int chain = 0;
  for (const std::string& lineage : std::vector<std::string>{
           ",", ":", "a", "a:", ":3", "a:0", "a:-1", "a:99999999999999999999", "a:9999", "a:3,b:4",
           "a:4,b:3,a:2", "own:4", std::string(70'000, 'a') + ":1", endless}) {
    ++chain;
    const int position = 9000 + 2 * chain;
    const storage::InboxRecord message = Chained("own", position, position - 1, "", chain);
    Arrive({WithLineage(message, lineage)});
    EXPECT_THAT(ConsumeAll(), ElementsAre(message.message_id() + " gap")) << lineage.substr(0, 30);
  }
}

TEST_F(OrderTest, AFullInboxTakesTheRestOfTheRedeliveriesBeforeItPassesAGap) {
  Subscribe(R"("max_bytes":100)");
  Arrive({Chained("a", 2, 1)}, /*redelivered=*/true);
  Restart();
  EXPECT_THAT(ConsumeAll(), IsEmpty());
  Arrive({Chained("a", 1, 0)}, /*redelivered=*/true);
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-1", "a-2"));
}

TEST_F(OrderTest, ALateMessageDoesNotPutItsGroupAtTwoWorkers) {
  const ClientId worker{2};
  agent_.Connect(worker, "app");
  Arrive({Chained("a", 2, 1), Chained("a", 1, 0)});
  const auto ahead = Receive(1);
  EXPECT_THAT(Receive(1, worker), IsEmpty());
  Ack(ahead);
  agent_.Wait(1s);
  EXPECT_THAT(Names(Receive(1, worker)), ElementsAre("a-1 late"));
}

TEST_F(OrderTest, ClonesAndRestoredBackupsForkTheChainAndHoldEachOtherUpInNothing) {
  Arrive({Chained("image", 1, 0), Chained("x", 2, 0, "image"), Chained("y", 2, 0, "image"),
          Chained("image", 1, 0)});
  Ack(Receive(1));
  EXPECT_THAT(Names(Receive(1)), ElementsAre("x-2"));
  Arrive({Chained("x", 4, 2), Chained("y", 3, 2), Chained("y", 5, 4)});
  EXPECT_THAT(ConsumeAll(), ElementsAre("y-2", "y-3", "y-5 gap"));
  EXPECT_EQ(Status().gaps(0).waits_for(), "x-3") << "y's marks say nothing of x";
}

TEST_F(OrderTest, WipedSendersAndGatewaysWithEqualNamesHaveChainsOfTheirOwn) {
  Arrive({Chained("stuck", 2, 0, "", /*chain=*/1)});
  for (int gateway = 2; gateway <= 200; ++gateway) {
    const std::string run = std::to_string(gateway);
    Arrive({Chained(run, 1, 0, "", gateway), Chained(run, 2, 1, "", gateway)});
  }
  EXPECT_THAT(ConsumeAll(), SizeIs(2 * 199));
  EXPECT_EQ(Status().held(), 1);
}

TEST_F(OrderTest, WithoutATimeoutAGapWaitsForAnOperator) {
  Subscribe(R"("on_gap":"HOLD")");
  Arrive({Chained("a", 2, 1), Foreign("y", "x")});
  agent_.Wait(1000h);
  EXPECT_THAT(ConsumeAll(), IsEmpty());
  agent_.Call(R"({"release":{"box":"INBOX","all":true}})");
  Arrive({Foreign("x")});
  EXPECT_THAT(ConsumeAll(), ElementsAre("a-2 gap", "y gap", "x late"));
}

TEST_F(OrderTest, GapTimeoutCountsOnlyWhileTheLinkIsUpAndTheQueueIsDrained) {
  Subscribe(R"("gap_timeout":"10s")");
  Arrive({Foreign("b", "a")});
  Idle(7s);
  Idle(60s, /*messages=*/5);
  agent_.Tell({InboundLinkDown{}});
  agent_.Wait(1h);
  Attach();
  Idle(3s);
  EXPECT_THAT(ConsumeAll(), IsEmpty());
  Idle(5s);
  EXPECT_THAT(ConsumeAll(), ElementsAre("b gap"));
}

TEST_F(OrderTest, MessagesThatNameEachOtherCanBeReleased) {
  Arrive({Foreign("self", "self"), Foreign("a", "b"), Foreign("b", "a")});
  EXPECT_THAT(ConsumeAll(), ElementsAre("self"));
  agent_.Call(R"({"release":{"box":"INBOX","message_id":"a"}})");
  EXPECT_THAT(ConsumeAll(), ElementsAre("a gap", "b"));
}

}  // namespace
}  // namespace rr::testing
