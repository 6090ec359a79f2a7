#include <fmt/core.h>

#include "storage/message_id.h"
#include "tests/support/core_harness.h"
#include "tests/support/matchers.h"

namespace rr::testing {
namespace {

using namespace std::chrono_literals;

class RelayTest : public ::testing::Test {
 protected:
  explicit RelayTest(CoreOptions options = {}) : agent_(std::move(options)) {}

  // Exchange x has had its trial, and tags start again from 1.
  void SetUp() override {
    agent_.BringLinkUp();
    Commit("trial");
    Ack(1);
    Reconnect();
  }
  void TearDown() override { EXPECT_THAT(agent_.Faults(), IsEmpty()); }

  std::string Commit(const std::string& body, const std::string& fields = "") {
    const bool has_exchange = fields.find("exchange") != std::string::npos;
    return agent_
        .Call(fmt::format(R"({{"commit":{{"messages":[{{"body":{{"text":"{}"}}{}{}{}}}]}}}})", body,
                          has_exchange ? "" : R"(,"exchange":"x")", fields.empty() ? "" : ",",
                          fields))
        .commit()
        .message_ids(0);
  }

  void CommitMany(int count, const std::function<void(int, api::Message&)>& fill) {
    api::Request request;
    for (int i = 0; i < count; ++i) {
      api::Message& message = *request.mutable_commit()->add_messages();
      message.set_exchange("x");
      fill(i, message);
    }
    ASSERT_THAT(agent_.Call({request})[0], Succeeds());
  }

  // What has been published since the last call, each as its body, and "/" and its mark if grouped.
  std::vector<std::string> Sent() {
    std::vector<std::string> sent;
    for (const Publish& publish : agent_.Take<Publish>()) {
      sent.push_back(publish.message.body() +
                     (publish.message.has_link() ? "/" + std::to_string(publish.settled) : ""));
    }
    return sent;
  }

  std::vector<std::string> Lineages() {
    std::vector<std::string> lineages;
    for (const Publish& publish : agent_.Take<Publish>()) lineages.push_back(publish.lineage);
    return lineages;
  }

  // Ends a run with a message of the group. Returns what later runs are to say of it.
  std::string SendAndRestart(int position) {
    const std::string run(RunOf(Commit("", R"("group":"g")")));
    Ack(1);
    agent_.Restart();
    agent_.BringLinkUp();
    return fmt::format("{}:{}", run, position);
  }

  void Ack(uint64_t tag) { agent_.Tell({Confirmed{tag, false, true}}); }
  void AckThrough(uint64_t tag) { agent_.Tell({Confirmed{tag, true, true}}); }
  void Nack(uint64_t tag) { agent_.Tell({Confirmed{tag, false, false}}); }
  void CloseChannel(uint16_t code, const std::string& reason) {
    agent_.Tell({ChannelClosed{code, reason}, ChannelOpened{}});
  }
  void Disconnect() {
    agent_.Tell({LinkDown{}});
    Sent();
  }
  void Reconnect() {
    Disconnect();
    agent_.BringLinkUp();
  }
  api::OutboxStatus Outbox() { return agent_.Status().outbox(); }

  CoreHarness agent_;
};

constexpr const char* kGroup = R"("group":"g")";

TEST_F(RelayTest, ConfirmsComeOutOfOrderAndInMultiples) {
  for (const char* body : {"1", "2", "3", "4", "5"}) Commit(body);
  Ack(4);
  Nack(2);
  AckThrough(3);
  EXPECT_EQ(Outbox().pending(), 2);
  Reconnect();
  agent_.Wait(1s);
  EXPECT_THAT(Sent(), ElementsAre("2"));
  Ack(1);
  EXPECT_THAT(Sent(), ElementsAre("5"));
}

TEST_F(RelayTest, AReturnFollowedByAnAckIsNotADelivery) {
  Commit("routed", R"("routing_key":"a")");
  const std::string id = Commit("lost", R"("routing_key":"b")");
  agent_.Tell({Returned{id, "NO_ROUTE"}, Confirmed{2, true, true}});
  EXPECT_EQ(Outbox().pending(), 1);
  EXPECT_EQ(Outbox().held(), 1);
  EXPECT_EQ(ToJson(Outbox().refusals(0)),
            R"({"exchange":"x","routing_key":"b","reason":"NO_ROUTE"})");
}

TEST_F(RelayTest, TheWindowGrowsWithTheConfirmsUpToItsBoundsInCountAndInBytes) {
  for (const auto& [body_bytes, count, bound] :
       {std::tuple(0, 10000, 4096), std::tuple(1 << 20, 15, 4)}) {
    CommitMany(count, [bytes = body_bytes](int, api::Message& message) {
      message.mutable_body()->set_text(std::string(bytes, 'x'));
    });
    size_t largest = 0;
    uint64_t tag = 0;
    for (size_t sent = Sent().size(); sent > 0; sent = Sent().size()) {
      EXPECT_TRUE(tag > 0 || sent < 50) << "it starts small";
      largest = std::max(largest, sent);
      AckThrough(tag += sent);
    }
    EXPECT_EQ(largest, bound);
    Reconnect();
    agent_.Wait(1s);
  }
}

TEST_F(RelayTest, AGroupIsPipelinedAndResentFromItsFirstUnconfirmedMessage) {
  const std::string first = Commit("a", kGroup);
  const std::string second = Commit("b", kGroup);
  Ack(1);
  Commit("c", kGroup);
  EXPECT_THAT(Sent(), ElementsAre("a/0", "b/0", "c/1"));
  Disconnect();
  agent_.BringLinkUp();
  const std::vector<Publish> again = agent_.Take<Publish>();
  ASSERT_THAT(again, SizeIs(2));
  EXPECT_EQ(again[0].message.id(), second);
  EXPECT_EQ(again[0].message.link().previous_id(), first);
  EXPECT_EQ(again[1].message.link().position(), 3);
}

TEST_F(RelayTest, AChainGoesOnAcrossARestart) {
  const std::string first = Commit("a", kGroup);
  const int64_t chain = agent_.Take<Publish>().at(0).message.link().chain();
  Ack(1);
  agent_.Restart();
  const std::string second = Commit("b", kGroup);
  agent_.BringLinkUp();
  const storage::ChainLink link = agent_.Take<Publish>().at(0).message.link();
  EXPECT_EQ(link.previous_id(), first);
  EXPECT_EQ(link.chain(), chain);
  EXPECT_NE(first.substr(0, 16), second.substr(0, 16));
}

TEST_F(RelayTest, ARunTellsItsLineageUntilThatIsConfirmedOnTheRouteAndThenSeldom) {
  const std::string first = SendAndRestart(1);
  const std::string lineage = SendAndRestart(2) + "," + first;
  Commit("a", kGroup);
  Nack(1);
  agent_.Wait(2s);
  EXPECT_THAT(Lineages(), ElementsAre(lineage, lineage));
  Ack(2);
  Commit("b", kGroup);
  Ack(3);
  Commit("c", R"("group":"g","routing_key":"another")");
  Commit("d", R"("group":"another")");
  EXPECT_THAT(Lineages(), ElementsAre("", lineage, ""));

  uint64_t tag = 5;
  AckThrough(tag);
  for (int position = 6; position <= 130; ++position) {
    Commit("", kGroup);
    EXPECT_THAT(Lineages(), ElementsAre(position == 128 ? lineage : ""));
    Ack(++tag);
  }
}

TEST_F(RelayTest, ALineageIsBoundedByItsLengthTheBrokersFramesAndItsAge) {
  for (int position = 1; position <= 34; ++position) SendAndRestart(position);
  const auto runs_told = [&](uint32_t frame_max) {
    Disconnect();
    agent_.Tell({LinkUp{"amqp://test", frame_max}, ChannelOpened{}});
    return std::ranges::count(Lineages().at(0), ':');
  };
  Commit("a", fmt::format(R"({},"headers":{{"h":{{"text":"{:1420}"}}}})", kGroup, ""));
  EXPECT_EQ(runs_told(131072), 32);
  EXPECT_EQ(runs_told(4096), 5);

  Ack(1);
  agent_.Wait(std::chrono::days(9));
  Reconnect();
  SendAndRestart(36);
  agent_.Wait(std::chrono::days(2));
  Commit("b", kGroup);
  EXPECT_EQ(runs_told(131072), 1);
}

TEST_F(RelayTest, AGroupWaitsForItsConfirmsBeforeItChangesRouteAndHoldsUpNoOther) {
  Commit("a", R"("group":"g","routing_key":"one")");
  Commit("b", R"("group":"g","routing_key":"two")");
  Commit("other");
  EXPECT_THAT(Sent(), ElementsAre("a/0", "other"));
  Reconnect();
  EXPECT_THAT(Sent(), ElementsAre("a/0", "other"));
  AckThrough(2);
  EXPECT_THAT(Sent(), ElementsAre("b/1"));
}

TEST_F(RelayTest, ARefusalInABurstStopsTheGroupUntilItIsMadeGood) {
  for (const char* body : {"a", "b", "c"}) Commit(body, kGroup);
  Sent();
  Ack(1);
  Nack(2);
  Ack(3);
  Commit("d", kGroup);
  EXPECT_THAT(Sent(), IsEmpty());
  agent_.Wait(1s);
  EXPECT_THAT(Sent(), ElementsAre("b/1"));
  Ack(4);
  EXPECT_THAT(Sent(), ElementsAre("d/3"));
}

TEST_F(RelayTest, PriorityDecidesBetweenGroupsButOrderWinsInsideOne) {
  Disconnect();
  Commit("low", kGroup);
  Commit("behind", R"("group":"g","priority":9)");
  Commit("middle", R"("priority":5)");
  Commit("urgent", R"("group":"h","priority":9)");
  agent_.BringLinkUp();
  EXPECT_THAT(Sent(), ElementsAre("urgent/0", "middle", "low/0", "behind/0"));
}

TEST_F(RelayTest, ARefusingRouteGetsOneProbeForEachBackoffAndUsesNoAttempts) {
  Commit("first", R"("routing_key":"full")");
  Nack(1);
  CommitMany(5000, [](int i, api::Message& message) {
    message.set_routing_key("full");
    message.set_group(std::to_string(i % 100));
  });
  Commit("good");
  EXPECT_THAT(Sent(), ElementsAre("first", "good"));
  uint64_t tag = 2;
  Ack(tag);
  for (int probe = 0; probe < 20; ++probe) {
    agent_.Wait(60s);
    ASSERT_THAT(Sent(), ElementsAre("first"));
    Nack(++tag);
  }
  EXPECT_EQ(Outbox().failed(), 0);

  agent_.Wait(60s);
  while (const size_t sent = Sent().size()) AckThrough(tag += sent);
  EXPECT_EQ(tag, 22 + 5001);
  EXPECT_EQ(Outbox().pending(), 0);
}

TEST_F(RelayTest, HeldMessagesAreTriedAfterARestart) {
  Commit("a", kGroup);
  Nack(1);
  agent_.Restart();
  agent_.BringLinkUp();
  EXPECT_THAT(Sent(), ElementsAre("a/0"));
}

TEST_F(RelayTest, MoreRefusingRoutesThanMemoryKeepsAllDrainInTheEnd) {
  CommitMany(3000,
             [](int i, api::Message& message) { message.set_routing_key(std::to_string(i)); });
  uint64_t tag = 0;
  while (const size_t sent = Sent().size()) agent_.Tell({Confirmed{tag += sent, true, false}});
  EXPECT_EQ(Outbox().held(), 3000);
  agent_.Wait(1s);
  while (const size_t sent = Sent().size()) AckThrough(tag += sent);
  EXPECT_EQ(Outbox().pending(), 0);
}

TEST_F(RelayTest, AnUntriedExchangeGetsOneMessageAloneSoThatItsAbsenceCostsNoDuplicates) {
  Commit("before");
  Commit("doubtful", R"("exchange":"missing")");
  Commit("after");
  Commit("same", R"("exchange":"missing","routing_key":"other")");
  EXPECT_THAT(Sent(), ElementsAre("before"));
  Ack(1);
  EXPECT_THAT(Sent(), ElementsAre("doubtful"));
  CloseChannel(404, "NOT_FOUND");
  EXPECT_THAT(Sent(), ElementsAre("after"));
  EXPECT_EQ(Outbox().held(), 2);
}

TEST_F(RelayTest, AClosedChannelBlamesNobodyUntilTheCulpritIsAlone) {
  for (const char* body : {"good", "bad", "also good"}) Commit(body);
  Sent();
  CloseChannel(406, "objection");
  EXPECT_THAT(Sent(), ElementsAre("good"));
  Ack(1);
  EXPECT_THAT(Sent(), ElementsAre("bad"));
  CloseChannel(406, "objection");
  EXPECT_THAT(Sent(), ElementsAre("also good"));
  Ack(1);
  for (int attempt = 2; attempt <= 5; ++attempt) {
    EXPECT_EQ(Outbox().failed(), 0);
    agent_.Wait(60s);
    EXPECT_THAT(Sent(), ElementsAre("bad"));
    CloseChannel(406, "objection");
  }
  agent_.Wait(1h);
  EXPECT_THAT(Sent(), IsEmpty());
  EXPECT_EQ(Outbox().failed(), 1);
}

TEST_F(RelayTest, AFailedMessageHoldsUpOnlyItsGroup) {
  Commit("a", R"("group":"g","max_attempts":1)");
  Nack(1);
  Commit("b", kGroup);
  Commit("other", R"("group":"h")");
  agent_.Wait(1h);
  EXPECT_THAT(Sent(), ElementsAre("a/0", "other/0"));
  EXPECT_EQ(Outbox().failed(), 1);
}

TEST_F(RelayTest, OutagesUseNoAttempts) {
  Commit("a", R"("max_attempts":1)");
  for (int cut = 0; cut < 20; ++cut) Reconnect();
  EXPECT_THAT(Sent(), ElementsAre("a"));
}

TEST_F(RelayTest, NothingIsPublishedAheadOfItsDeclaration) {
  agent_.Call(R"({"declare":{"queues":[{"name":"q"}]}})");
  Commit("a");
  agent_.Call(R"({"declare":{"queues":[{"name":"r"}]}})");
  const auto declared = agent_.Take<DeclareTopology>();
  ASSERT_THAT(declared, SizeIs(2));
  agent_.Tell({TopologyDeclared{declared[0].ticket}});
  EXPECT_THAT(Sent(), IsEmpty());
  agent_.Tell({TopologyDeclared{declared[1].ticket, {"forbidden"}}});
  EXPECT_THAT(Sent(), ElementsAre("a"));
  EXPECT_THAT(agent_.Status().topology().errors(), ElementsAre("forbidden"));
  agent_.Wait(1s);
  EXPECT_THAT(agent_.Take<DeclareTopology>(), SizeIs(1));
}

TEST_F(RelayTest, ADeclarationThatCostsTheConnectionDoesNotStopPublishing) {
  agent_.Call(R"({"declare":{"queues":[{"name":"q"}]}})");
  Commit("a");
  agent_.Tell(
      {TopologyDeclared{agent_.Take<DeclareTopology>().at(0).ticket, {"crash"}, true}, LinkDown{}});
  agent_.BringLinkUp();
  EXPECT_THAT(Sent(), ElementsAre("a"));
}

TEST_F(RelayTest, AForgottenDeclarationIsNotMadeAgain) {
  Disconnect();
  agent_.Call(R"({"declare":{"queues":[{"name":"q"},{"name":"typo"}]}})");
  agent_.Call(R"({"declare":{"forget":true,"queues":[{"name":"typo"}]}})");
  agent_.Restart();
  agent_.BringLinkUp();
  const storage::Topology topology = agent_.Take<DeclareTopology>().at(0).topology;
  ASSERT_THAT(topology.queues(), SizeIs(1));
  EXPECT_EQ(topology.queues(0).name(), "q");
}

TEST_F(RelayTest, AFailedMessageIsRetriedOrSkippedByAnOperatorAlone) {
  const std::string id = Commit("a", R"("group":"g","max_attempts":1)");
  Nack(1);
  Commit("b", kGroup);
  Sent();
  const ClientId stranger{2};
  agent_.Connect(stranger, "app", /*is_operator=*/false);
  EXPECT_THAT(agent_.Call(R"({"skip":{"box":"OUTBOX","all":true}})", stranger),
              IsError(api::Error::PERMISSION_DENIED, "root"));
  EXPECT_THAT(
      agent_.Call(R"({"skip":{"box":"OUTBOX","all":true,"dry_run":true}})").skip().message_ids(),
      ElementsAre(id));

  agent_.Call(R"({"retry":{"box":"OUTBOX","group":"g"}})");
  EXPECT_THAT(Sent(), ElementsAre("a/0"));
  Nack(2);
  agent_.Wait(1h);
  Disconnect();
  agent_.Call(R"({"skip":{"box":"OUTBOX","message_id":")" + id + R"("}})");
  agent_.Restart();
  agent_.BringLinkUp();
  EXPECT_THAT(Sent(), ElementsAre("b/1"));
  EXPECT_EQ(Outbox().skipped(), 1);
}

TEST_F(RelayTest, AGroupWaitsForItsConfirmsBeforeItPublishesPastAHole) {
  Disconnect();
  Commit("a", kGroup);
  const std::string hole = Commit("b", kGroup);
  Commit("c", kGroup);
  agent_.Call(R"({"skip":{"box":"OUTBOX","message_id":")" + hole + R"("}})");
  agent_.BringLinkUp();
  EXPECT_THAT(Sent(), ElementsAre("a/0"));
  Ack(1);
  EXPECT_THAT(Sent(), ElementsAre("c/2"));
}

TEST_F(RelayTest, AnUrgentMessageStaysBehindItsGroupWhenTheOneBeforeItWasGivenUp) {
  Commit("a", R"("group":"g","priority":5)");
  Disconnect();
  Commit("b", R"("group":"g","ttl":"1s")");
  Commit("other");
  agent_.Wait(2s);
  agent_.BringLinkUp();
  Ack(2);
  Disconnect();
  Commit("c", R"("group":"g","priority":9)");
  agent_.BringLinkUp();
  EXPECT_THAT(Sent(), ElementsAre("a/0"));
  Ack(1);
  EXPECT_THAT(Sent(), ElementsAre("c/2"));
}

TEST_F(RelayTest, AnApplicationHearsTheFateOfItsMessageOnce) {
  agent_.Call(R"({"subscribe":{"queue":"rr.events"}})");
  const std::string id = Commit("50 to bob", R"("max_attempts":1)");
  Nack(1);
  agent_.Call(R"({"skip":{"box":"OUTBOX","all":true}})");
  agent_.Restart();
  const std::string receive = R"({"receive":{"queue":"rr.events","max":9}})";
  const api::ReceiveReply events = agent_.Call(receive).receive();
  ASSERT_THAT(events.deliveries(), SizeIs(2));
  EXPECT_EQ(events.deliveries(0).event().kind(), api::Delivery::Event::FAILED);
  EXPECT_THAT(events.deliveries(0).event().reason(), HasSubstr("rejected"));
  const api::Delivery& skipped = events.deliveries(1);
  EXPECT_EQ(skipped.event().kind(), api::Delivery::Event::SKIPPED);
  EXPECT_EQ(skipped.message_id(), id);
  EXPECT_EQ(skipped.body().text(), "50 to bob");
  EXPECT_THAT(agent_.Call(R"({"commit":{"acks":[")" + skipped.receipt() + R"("]}})"), Succeeds());
  agent_.Restart();
  EXPECT_THAT(agent_.Call(receive).receive().deliveries(), SizeIs(1));
}

TEST_F(RelayTest, ATtlRunsOutOfflineAndWhatRemainsOfItTravels) {
  agent_.Call(R"({"subscribe":{"queue":"rr.events"}})");
  Disconnect();
  Commit("stale", R"("group":"g","ttl":"10s")");
  Commit("fresh", R"("group":"g","ttl":"60s")");
  agent_.Restart();
  agent_.Wait(15s);
  EXPECT_EQ(Outbox().expired(), 1);
  EXPECT_EQ(
      agent_.Call(R"({"receive":{"queue":"rr.events"}})").receive().deliveries(0).event().kind(),
      api::Delivery::Event::EXPIRED);
  agent_.BringLinkUp();
  const Publish publish = agent_.Take<Publish>().at(0);
  EXPECT_EQ(publish.expiration_ms, 45'000);
  EXPECT_EQ(publish.settled, 1);
}

TEST_F(RelayTest, AMessageThatExpiresInFlightIsLeftToItsConfirmAndNeverResent) {
  Commit("confirmed", R"("ttl":"1s")");
  Commit("lost", R"("ttl":"1s")");
  agent_.Wait(5s);
  Ack(1);
  Reconnect();
  EXPECT_THAT(Sent(), IsEmpty());
  EXPECT_EQ(Outbox().confirmed(), 2);
  EXPECT_EQ(Outbox().expired(), 1);
}

TEST_F(RelayTest, ADelayOutlastsARestartAndHoldsUpNothing) {
  Commit("later", R"("delay":"1h")");
  Commit("now");
  EXPECT_THAT(Sent(), ElementsAre("now"));
  Ack(1);
  EXPECT_EQ(Outbox().delayed(), 1);
  EXPECT_EQ(Outbox().held(), 0);
  agent_.Restart();
  agent_.BringLinkUp();
  agent_.Wait(1h - 1ms);
  EXPECT_THAT(Sent(), IsEmpty());
  agent_.Wait(1ms);
  EXPECT_THAT(Sent(), ElementsAre("later"));
}

TEST_F(RelayTest, OnlyTheNewestUnsentValueOfAReplaceKeyGoes) {
  Commit("in flight", R"("replace_key":"k")");
  Commit("delayed", R"("replace_key":"k","delay":"1h")");
  EXPECT_EQ(Outbox().replaced(), 0);
  Disconnect();
  CommitMany(3, [](int i, api::Message& message) {
    message.set_replace_key("k");
    message.mutable_body()->set_text(std::to_string(i));
  });
  Commit("other", R"("replace_key":"j")");
  agent_.BringLinkUp();
  agent_.Wait(2h);
  EXPECT_THAT(Sent(), ElementsAre("2", "other"));
  EXPECT_EQ(Outbox().replaced(), 4);
}

TEST_F(RelayTest, StatusShowsTheOldestAgeAndALinkThatConfirmsNothing) {
  Commit("a");
  agent_.Wait(90s);
  EXPECT_EQ(Outbox().oldest_age_seconds(), 90);
  EXPECT_EQ(Outbox().stalled_seconds(), 90);
  Nack(1);
  EXPECT_EQ(Outbox().oldest_age_seconds(), 90);
  EXPECT_EQ(Outbox().stalled_seconds(), 0);
}

class GroupWindowTest : public RelayTest {
 protected:
  GroupWindowTest() : RelayTest({.group_window = 1}) {}
};

TEST_F(GroupWindowTest, OfOneSendsAGroupsMessagesOneAtATime) {
  Commit("a", kGroup);
  Commit("b", kGroup);
  Commit("other", R"("group":"h")");
  EXPECT_THAT(Sent(), ElementsAre("a/0", "other/0"));
  Ack(1);
  EXPECT_THAT(Sent(), ElementsAre("b/1"));
}

}  // namespace
}  // namespace rr::testing
