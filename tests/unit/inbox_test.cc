#include "tests/unit/inbox_fixture.h"

namespace rr::testing {
namespace {

using api::Error;
using InboxTest = InboxFixture;

constexpr ClientId kWorker{2};

TEST_F(InboxTest, TheBrokerIsAckedOnceTheMessageIsStoredAndTheAppWorksWithTheLinkDown) {
  Arrive({Foreign("a"), Foreign("b")});
  const auto acks = agent_.Take<SettleDeliveries>();
  ASSERT_THAT(acks, SizeIs(1));
  EXPECT_EQ(acks[0].tag, 2);
  agent_.Restart();
  EXPECT_THAT(ConsumeAll(), ElementsAre("a", "b"));
}

TEST_F(InboxTest, ADuplicateIsDroppedWhetherTheFirstIsWaitingLeasedFailedOrConsumed) {
  Subscribe(R"("max_attempts":1)");
  const std::vector messages = {Foreign("consumed"), Foreign("failed"), Foreign("leased"),
                                Foreign("waiting")};
  Arrive(messages);
  const auto taken = Receive(3);
  Ack({taken[0]});
  Nack(taken[1]);
  Arrive(messages);
  EXPECT_EQ(Status().duplicates(), 4);
  EXPECT_THAT(ConsumeAll(), ElementsAre("waiting"));
}

TEST_F(InboxTest, EqualIdsFromDifferentProducersAreDifferentMessages) {
  storage::InboxRecord other = Foreign("1");
  AddHeader(other, "message_application").set_text("other");
  Arrive({Foreign("1"), other});
  EXPECT_THAT(ConsumeAll(), SizeIs(2));
}

TEST_F(InboxTest, AnAckTakesEffectWithItsWritesAndMessagesOrNotAtAll) {
  Arrive({Foreign("a")});
  const auto delivery = Receive();
  EXPECT_THAT(Ack(delivery, Transaction().Add("n", -1, 0)), IsError(Error::CONDITION_FAILED, "n"));
  EXPECT_EQ(Status().leased(), 1);
  const Transaction work = Transaction().Add("n", 1).Send("x", "", "reply");
  EXPECT_THAT(Ack(delivery, work), Succeeds());
  EXPECT_THAT(Ack(delivery, work), IsError(Error::LEASE_LOST, "no lease"));
  EXPECT_EQ(agent_.Status().outbox().pending(), 1);
}

TEST_F(InboxTest, AReceiptEndsWithItsTimeItsConnectionOrARestartAndIsItsApplicationsAlone) {
  agent_.Connect(kWorker, "app");
  Arrive({Foreign("a"), Foreign("b"), Foreign("c")});
  const auto timed = Receive(1);
  agent_.Wait(30s);
  EXPECT_THAT(Ack(timed), IsError(Error::LEASE_LOST, ""));
  const auto orphaned = Receive(1, kWorker);
  agent_.Disconnect(kWorker);
  EXPECT_THAT(Ack(orphaned), IsError(Error::LEASE_LOST, ""));

  const auto old = Receive(1);
  agent_.Connect(ClientId{3}, "other");
  EXPECT_THAT(agent_.Call(R"({"commit":{"acks":[")" + old[0].receipt() + R"("]}})", ClientId{3}),
              IsError(Error::LEASE_LOST, ""));
  agent_.Restart();
  agent_.Wait(1s);
  std::vector<uint32_t> attempts(3);
  for (uint32_t& attempt : attempts) attempt = Receive(1).at(0).attempt();
  EXPECT_THAT(attempts, ElementsAre(1, 2, 2)) << "a restart uses no attempt, and the others one";
  EXPECT_THAT(Ack(old), IsError(Error::LEASE_LOST, ""));
}

TEST_F(InboxTest, ExtendKeepsALease) {
  Arrive({Foreign("a")});
  const auto delivery = Receive();
  agent_.Call(R"({"extend":{"lease":"5m","receipt":")" + delivery[0].receipt() + R"("}})");
  agent_.Wait(299s);
  EXPECT_THAT(Ack(delivery), Succeeds());
}

TEST_F(InboxTest, AttemptsBackOffThenFailAndHoldUpOnlyTheGroup) {
  Arrive({Foreign("a"), Foreign("b", "a")});
  for (uint32_t attempt = 1; attempt <= 5; ++attempt) {
    const auto batch = Receive();
    ASSERT_THAT(Names(batch), ElementsAre("a", "b"));
    EXPECT_EQ(batch[0].attempt(), attempt);
    EXPECT_EQ(batch[1].attempt(), 1);
    Nack(batch[0]);
    EXPECT_THAT(Ack({batch[1]}), IsError(Error::LEASE_LOST, ""));
    agent_.Wait(1s * (1 << (attempt - 1)) - 1ms);
    EXPECT_THAT(Receive(), IsEmpty());
    agent_.Wait(1ms);
  }
  Arrive({Foreign("other")});
  EXPECT_THAT(ConsumeAll(), ElementsAre("other"));
  EXPECT_EQ(Status().failed(), 1);
  EXPECT_EQ(Status().held(), 1);

  EXPECT_THAT(agent_.Call(R"({"retry":{"box":"INBOX","all":true}})").retry().message_ids(),
              ElementsAre("a"));
  EXPECT_THAT(ConsumeAll(), ElementsAre("a", "b"));
}

TEST_F(InboxTest, ASkippedMessageStaysSkippedAndItsSuccessorIsMarked) {
  Subscribe(R"("max_attempts":1)");
  Arrive({Foreign("a"), Foreign("b", "a")});
  Nack(Receive()[0]);
  agent_.Call(R"({"skip":{"box":"INBOX","message_id":"a"}})");
  Arrive({Foreign("a")});
  EXPECT_THAT(ConsumeAll(), ElementsAre("b gap"));
}

TEST_F(InboxTest, AMessageThatKillsItsWorkerDoesNotFailItsNeighbours) {
  Arrive({Foreign("a"), Foreign("poison"), Foreign("c")});
  for (uint64_t life = 10; life < 20; ++life, agent_.Wait(1min)) {
    const ClientId worker{life};
    agent_.Connect(worker, "app");
    for (auto batch = Receive(100, worker); batch.size() == 1 && batch[0].message_id() != "poison";
         batch = Receive(100, worker)) {
      Ack(batch);
    }
    agent_.Disconnect(worker);
  }
  EXPECT_EQ(Status().failed(), 1);
  EXPECT_EQ(Status().consumed(), 2);
}

TEST_F(InboxTest, WorkersShareAQueueWithEachGroupAtOneOfThem) {
  agent_.Connect(kWorker, "app");
  Arrive({Foreign("a1"), Foreign("b1"), Foreign("a2", "a1"), Foreign("a3", "a2")});
  const auto first = Receive(2);
  EXPECT_THAT(Names(first), ElementsAre("a1", "a2"));
  EXPECT_THAT(Names(Receive(9, kWorker)), ElementsAre("b1"));
  EXPECT_THAT(Ack({first[1]}), IsError(Error::INVALID_ARGUMENT, "not acked"));
  EXPECT_THAT(Ack({first[0], first[0]}), IsError(Error::INVALID_ARGUMENT, "twice"));
  Ack({first[0]});
  EXPECT_THAT(Receive(9, kWorker), IsEmpty());
  Ack({first[1]});
  EXPECT_THAT(Names(Receive(9, kWorker)), ElementsAre("a3"));
}

TEST_F(InboxTest, AWaitingReceiveHoldsUpNothingAndEndsWithADeliveryOrItsTime) {
  const api::Request wait = ParseRequest(R"({"id":5,"receive":{"queue":"q","wait":"5s"}})");
  EXPECT_THAT(agent_.Call({wait, wait, ParseRequest(R"({"status":{}})")}), SizeIs(1));
  Arrive({Foreign("a")});
  const api::Response woken = agent_.TakeReplies().at(0);
  EXPECT_EQ(woken.id(), 5);
  EXPECT_EQ(woken.receive().deliveries(0).message_id(), "a");
  agent_.Wait(4999ms);
  EXPECT_THAT(agent_.TakeReplies(), IsEmpty());
  agent_.Wait(1ms);
  EXPECT_EQ(ToJson(agent_.TakeReplies().at(0)), R"({"id":5,"receive":{}})");
}

TEST_F(InboxTest, TheIdCanBeElsewhere) {
  storage::InboxRecord message = Foreign("property");
  message.mutable_properties()->set_correlation_id("correlation");
  AddHeader(message, "key").set_integer(17);
  message.set_body(R"({"x":{"id":1},"list":[{"id":2},{"a/b":[],"~":"deep"}],"id":"4028e7b7"})");
  for (const auto& [source, id] : std::vector<std::pair<std::string, std::string>>{
           {R"("id_property":"correlation_id")", "correlation"},
           {R"("id_header":"key")", "17"},
           {R"("id_json_pointer":"/id")", "4028e7b7"},
           {R"("id_json_pointer":"/list/1/~0")", "deep"},
           {R"("id_json_pointer":"/list/0/id")", "2"}}) {
    Subscribe(source);
    Arrive({message, message});
    EXPECT_THAT(ConsumeAll(), ElementsAre(id)) << source;
  }
}

TEST_F(InboxTest, AMessageWithNoIdIsDeliveredMarkedAndCounted) {
  Subscribe(R"("id_json_pointer":"/a/id")");
  for (const char* body :
       {"not json", R"({"a":{},"id":1})", R"({"a":{"id":{"id":1}}})", R"({"a":1})"}) {
    storage::InboxRecord message;
    message.set_body(body);
    Arrive({message, message});
  }
  const auto deliveries = Receive();
  ASSERT_THAT(deliveries, SizeIs(8));
  EXPECT_TRUE(deliveries[0].not_deduplicated());
  EXPECT_EQ(Status().not_deduplicated(), 8);
}

TEST_F(InboxTest, TheHeaderNamesCanBeChanged) {
  Subscribe(R"("application_header":"app","type_header":"kind","previous_id_header":"prev")");
  std::vector messages = {Foreign("2"), Foreign("plain"), Foreign("1")};
  for (storage::InboxRecord& message : messages) AddHeader(message, "app").set_text("java");
  AddHeader(messages[0], "prev").set_text("1");
  AddHeader(messages[1], "prev").set_text("never");
  AddHeader(messages[1], "kind").set_integer(0);
  Arrive(messages);
  const auto deliveries = Receive();
  ASSERT_THAT(Names(deliveries), ElementsAre("plain", "1", "2"));
  EXPECT_EQ(deliveries[0].producer(), "java");
}

TEST_F(InboxTest, AtItsQuotaTheInboxStopsTakingMessagesAndSaysWhy) {
  Subscribe(R"("max_bytes":1000)");
  Arrive({Foreign("a"), Foreign("b"), Foreign("c"), Foreign("d"), Foreign("e")});
  agent_.Take<SettleDeliveries>();
  Arrive({Foreign("on its way")});
  EXPECT_THAT(agent_.Take<CancelConsumer>(), IsEmpty());
  EXPECT_EQ(agent_.Take<SettleDeliveries>().at(0).action, SettleDeliveries::kAckLater);
  agent_.Wait(1s);
  AnswerInspections(0);
  agent_.Wait(1s);
  AnswerInspections(0);
  // A cancel could leave a last delivery with a channel that no longer counts as a consumer.
  EXPECT_THAT(agent_.Take<CancelConsumer>(), IsEmpty());
  EXPECT_EQ(agent_.Take<SettleDeliveries>().back().action, SettleDeliveries::kAck);
  EXPECT_THAT(agent_.Take<CloseConsumer>(), SizeIs(1));
  EXPECT_EQ(Status().state(), api::SubscriptionStatus::FULL);
  EXPECT_FALSE(AnswerInspections(0));
  EXPECT_THAT(ConsumeAll(), SizeIs(6));
  EXPECT_TRUE(AnswerInspections(0));

  for (const char* id : {"1", "2", "3", "4", "5"}) Arrive({Foreign(id, "missing")});
  EXPECT_THAT(Status().detail(), HasSubstr("held and failed messages alone"));
}

TEST_F(InboxTest, ItConsumesOnlyAsTheQueuesSoleConsumer) {
  agent_.Tell({InboundLinkDown{}, InboundLinkUp{}});
  agent_.Take<StartConsumer>();
  AnswerInspections(3, /*consumers=*/1);
  EXPECT_THAT(agent_.Take<StartConsumer>(), IsEmpty());
  EXPECT_THAT(Status().detail(), HasSubstr("another consumer"));
  agent_.Wait(5s);
  AnswerInspections(5);
  EXPECT_THAT(agent_.Take<StartConsumer>(), SizeIs(1));
}

TEST_F(InboxTest, UnsubscribingKeepsWhatHasComeAndFreesTheQueueForAnother) {
  agent_.Connect(kWorker, "other");
  const std::string subscribe = R"({"subscribe":{"queue":"q"}})";
  EXPECT_THAT(agent_.Call(subscribe, kWorker),
              IsError(Error::PERMISSION_DENIED, "app is subscribed"));
  Arrive({Foreign("a")});
  agent_.Call(R"({"unsubscribe":{"queue":"q"}})");
  EXPECT_THAT(agent_.Take<CloseConsumer>(), SizeIs(1));
  EXPECT_THAT(ConsumeAll(), ElementsAre("a"));
  EXPECT_THAT(agent_.Call(R"({"receive":{"queue":"q"}})"),
              IsError(Error::NOT_FOUND, "not subscribed"));
  EXPECT_THAT(agent_.Call(subscribe, kWorker), Succeeds());
}

}  // namespace
}  // namespace rr::testing
