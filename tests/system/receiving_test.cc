#include <sys/socket.h>

#include <filesystem>
#include <thread>

#include "agent/protocol/unix_socket.h"
#include "tests/support/core_harness.h"
#include "tests/system/broker_test.h"

namespace rr::testing {
namespace {

class ReceivingTest : public BrokerTest {
 protected:
  void Subscribe(const std::string& fields = "") {
    api::Subscribe subscribe = ParseRequest(R"({"subscribe":{)" + fields + "}}").subscribe();
    subscribe.set_queue(queue_);
    ASSERT_TRUE(agent_.Connect().Subscribe(subscribe).ok());
  }

  void DeclareQuorumQueue() {
    api::Declare declare;
    declare.add_queues()->set_name(queue_);
    ASSERT_TRUE(agent_.Connect().Declare(declare).ok());
    ASSERT_TRUE(WaitUntil([&] { return !agent_.Status().topology().pending(); }));
  }

  api::SubscriptionStatus Status() { return agent_.Status().inbox().subscriptions(0); }

  // Each as its body and its marks.
  std::vector<std::string> Consume(size_t count) {
    std::vector<std::string> bodies;
    Client client = agent_.Connect();
    EXPECT_TRUE(WaitUntil([&] {
      Transaction acks;
      const api::ReceiveReply batch = client.Receive(queue_, 1000, 100ms).value();
      for (const api::Delivery& delivery : batch.deliveries()) {
        bodies.push_back(Bytes(delivery.body()) + (delivery.gap() ? " gap" : "") +
                         (delivery.late() ? " late" : ""));
        acks.Ack(delivery);
      }
      return client.Commit(acks).ok() && bodies.size() >= count;
    })) << ToJson(agent_.Status());
    return bodies;
  }

  static std::vector<PlainMessage> Numbered(int count, size_t padding = 0) {
    std::vector<PlainMessage> messages(count);
    for (int i = 0; i < count; ++i) {
      messages[i] = {std::to_string(i), std::to_string(i) + std::string(padding, ' ')};
    }
    return messages;
  }
};

TEST_F(ReceivingTest, TheInboxFillsWithTheAppDownAndIsWorkedThroughWithTheLinkDown) {
  Amqp().DeclareQueue(queue_);
  Subscribe();
  agent_.Start();
  const std::vector<PlainMessage> messages = Numbered(5000);
  Amqp().Publish(queue_, messages);
  Amqp().Publish(queue_, messages);
  ASSERT_TRUE(WaitUntil([&] { return Status().duplicates() == 5000; }));
  EXPECT_THAT(agent_.Dump({"inbox"}).out,
              ::testing::ContainsRegex("4999 +app +" + queue_ + " +ready"));
  link_.Cut();
  agent_.Crash();
  agent_.Start();
  EXPECT_TRUE(Consume(5000) == Bodies(messages));
  EXPECT_THAT(agent_.Dump({"consumed"}).out, ::testing::ContainsRegex("4999 +app +" + queue_));
}

TEST_F(ReceivingTest, TheBrokerIsNotAckedBeforeTheSync) {
  const TempDir faults;
  AgentProcess slow(LinkFlags(), {"LD_PRELOAD=" + BuiltProgram("librr_sync_faults.so"),
                                  "RR_SYNC_FAULTS=" + faults.path()});
  PlainAmqp amqp = Amqp();
  amqp.DeclareQueue(queue_);
  ASSERT_TRUE(slow.Connect().Subscribe(queue_).ok());
  ASSERT_TRUE(slow.WaitForConsumer());
  WriteFile(faults / "hold", "");
  amqp.Publish(queue_, Numbered(1));
  EXPECT_THAT(broker_.Control({"list_queues", "name", "messages_unacknowledged"}),
              HasSubstr(queue_ + "\t1"));
  slow.Crash();
  EXPECT_TRUE(WaitUntil([&] { return amqp.Count(queue_) == 1; }));
}

TEST_F(ReceivingTest, AMissingDeletedAndRecreatedQueueHealsUnaided) {
  Subscribe();
  for (const char* id : {"first", "second"}) {
    ASSERT_TRUE(
        WaitUntil([&] { return Status().detail().find("NOT_FOUND") != std::string::npos; }));
    Amqp().DeclareQueue(queue_);
    Amqp().Publish(queue_, {{id, id}});
    EXPECT_THAT(Consume(1), ElementsAre(id));
    Amqp().DeleteQueue(queue_);
  }
}

TEST_F(ReceivingTest, AQueueThatItDeclaredIsMadeAgain) {
  DeclareQuorumQueue();
  Subscribe();
  Send("before");
  EXPECT_THAT(Consume(1), ElementsAre("before"));
  Amqp().DeleteQueue(queue_);
  Send("after");
  EXPECT_THAT(Consume(1), ElementsAre("after"));
}

TEST_F(ReceivingTest, AHalfOpenOldConnectionDoesNotLetLaterMessagesOvertake) {
  Amqp().DeclareQueue(queue_);
  for (const char* body : {"1", "2", "3"}) {
    Send(body, "g");
    ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  }
  {
    PlainAmqp old = Amqp();
    old.Squat(queue_, /*messages=*/1);
    Subscribe();
    ASSERT_TRUE(WaitUntil([&] { return Status().detail().starts_with("another consumer"); }));
    EXPECT_EQ(Status().bytes(), 0);
  }
  EXPECT_THAT(Consume(3), ElementsAre("1", "2", "3"));
}

TEST_F(ReceivingTest, AQuorumQueuesScrambledRedeliveriesAreConsumedInOrder) {
  DeclareQuorumQueue();
  const std::vector<std::string> bodies = Bodies(Numbered(100));
  for (const std::string& body : bodies) Send(body, "g");
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  {
    PlainAmqp lost = Amqp();
    lost.Squat(queue_, /*messages=*/100);
    ASSERT_TRUE(WaitUntil([&] { return lost.Count(queue_) == 0; }));
  }
  Subscribe();
  EXPECT_EQ(Consume(100), bodies);
}

TEST_F(ReceivingTest, DeliveriesThatTheLinkSwallowedComeAgainInOrder) {
  DeclareQuorumQueue();
  Subscribe();
  ASSERT_TRUE(agent_.WaitForConsumer());
  AgentProcess sender({"--broker=" + BrokerUrlFor(broker_.port())});
  link_.Swallow(FaultProxy::kFromBroker);
  const std::vector<std::string> bodies = Bodies(Numbered(100));
  for (const std::string& body : bodies) {
    ASSERT_TRUE(sender.Connect().Commit(Transaction().Send("", queue_, body, "g")).ok());
  }
  EXPECT_EQ(Consume(100), bodies);
}

TEST_F(ReceivingTest, APredecessorThatWentElsewhereIsPassedWithNoTimer) {
  const std::string elsewhere = UniqueName();
  Amqp().DeclareQueue(elsewhere);
  Amqp().DeclareQueue(queue_);
  Subscribe();
  ASSERT_TRUE(agent_.Connect()
                  .Commit(Transaction()
                              .Send("", queue_, "1", "g")
                              .Send("", elsewhere, "2", "g")
                              .Send("", queue_, "3", "g")
                              .Send("", queue_, "4", "g"))
                  .ok());
  EXPECT_THAT(Consume(3), ElementsAre("1", "3 gap", "4"));
}

TEST_F(ReceivingTest, ClonesOfOneStoreAndAWipedOneLoseNothing) {
  namespace fs = std::filesystem;
  Amqp().DeclareQueue(queue_);
  Subscribe();
  AgentProcess image;
  ASSERT_TRUE(image.Connect().Commit(Transaction().Send("", queue_, "shared", "g")).ok());
  image.Stop();
  for (const std::string name : {"clone 1", "clone 2", "wiped"}) {
    AgentProcess gateway(LinkFlags());
    gateway.Stop();
    fs::remove_all(gateway.data_dir());
    if (name != "wiped") fs::copy(image.data_dir(), gateway.data_dir());
    gateway.Start();
    ASSERT_TRUE(gateway.Connect().Commit(Transaction().Send("", queue_, name, "g")).ok());
    ASSERT_TRUE(gateway.WaitForEmptyOutbox());
  }
  EXPECT_THAT(Consume(4), ::testing::UnorderedElementsAre("shared", "clone 1", "clone 2", "wiped"));
  EXPECT_EQ(Status().duplicates(), 1);
}

TEST_F(ReceivingTest, ACloneWhoseFirstMessagesWentElsewhereNeitherWaitsForAnotherNorMakesItLate) {
  const std::string elsewhere = UniqueName();
  Amqp().DeclareQueue(queue_);
  Amqp().DeclareQueue(elsewhere);
  Subscribe();
  const auto send = [](AgentProcess& gateway, const std::string& queue, const std::string& body) {
    ASSERT_TRUE(gateway.Connect().Commit(Transaction().Send("", queue, body, "g")).ok());
    ASSERT_TRUE(gateway.WaitForEmptyOutbox());
  };
  AgentProcess original(LinkFlags());
  AgentProcess clone(LinkFlags());
  send(original, queue_, "shared");
  EXPECT_THAT(Consume(1), ElementsAre("shared"));
  original.Stop();
  clone.Stop();
  std::filesystem::remove_all(clone.data_dir());
  std::filesystem::copy(original.data_dir(), clone.data_dir());
  original.Start();
  clone.Start();

  send(original, queue_, "first");
  Client stalled = agent_.Connect();
  const api::Delivery first = stalled.Receive(queue_, 1, 30s).value().deliveries(0);
  for (int i = 0; i < 3; ++i) send(clone, elsewhere, "");
  send(clone, queue_, "clone");
  EXPECT_THAT(Consume(1), ElementsAre("clone gap"));
  send(original, queue_, "second");
  ASSERT_TRUE(stalled.Commit(Transaction().Ack(first)).ok());
  EXPECT_THAT(Consume(1), ElementsAre("second"));
}

TEST_F(ReceivingTest, GapTimeoutReleasesAStrangersMessage) {
  Amqp().DeclareQueue(queue_);
  Subscribe(R"("gap_timeout":"300ms")");
  Amqp().Publish(queue_, {{"b", "b", {{"message_previous_id", "a"}}}});
  EXPECT_THAT(Consume(1), ElementsAre("b gap"));
}

TEST_F(ReceivingTest, TheQuotaLeavesTheRestWithTheBrokerAndNothingIsRequeued) {
  DeclareQuorumQueue();
  Subscribe(R"("max_bytes":100000)");
  const std::vector<PlainMessage> messages = Numbered(2000, 1000);
  Amqp().Publish(queue_, messages);
  ASSERT_TRUE(WaitUntil([&] { return Status().state() == api::SubscriptionStatus::FULL; }));
  EXPECT_GT(Amqp().Count(queue_), 1000);
  EXPECT_TRUE(Consume(2000) == Bodies(messages));
  EXPECT_EQ(Status().duplicates(), 0);
}

TEST_F(ReceivingTest, EveryHeaderTypeReachesTheAppAndAnUndecodableMessageIsSetAside) {
  Amqp().DeclareQueue(queue_);
  Subscribe();
  const Outcome pika =
      RunProgram({"/usr/bin/python3", SourceFile("tests/system/publish_with_pika.py"),
                  std::to_string(broker_.port()), queue_});
  ASSERT_EQ(pika.status, 0) << pika.err;
  const std::string delivery = ToJson(agent_.Connect().Receive(queue_, 9, 30s).value());
  for (const char* header :
       {R"("t":{"boolean":true})", R"("b":{"integer":"-8"})", R"("B":{"integer":"200"})",
        R"("s":{"integer":"-16"})", R"("u":{"integer":"60000"})", R"("I":{"integer":"-32"})",
        R"("i":{"integer":"4000000000"})", R"("l":{"integer":"-64"})", R"("f":{"real":1.5})",
        R"("d":{"real":0.1})", R"("D":{"decimal":{"scale":2,"digits":150}})",
        R"("T":{"timestamp":"86400"})", R"("V":{})", R"("S":{"text":"é"})",
        R"("x":{"bytes":"/w=="})", R"("A":{"array":{"items":[{"boolean":false}]}})",
        R"("F":{"table":{"fields":{"k":{}}}})"}) {
    EXPECT_THAT(delivery, HasSubstr(header));
  }
  EXPECT_THAT(
      agent_.Dump({"inbox", "--json"}).out,
      AllOf(HasSubstr(R"("state":"failed")"), HasSubstr("nest too deep"), HasSubstr("kept")));
}

TEST_F(ReceivingTest, MessagesThatAreTooLargeAreSetAsideAndBlockNothing) {
  const Broker lenient("max_message_size = 33554432\n");
  agent_.flags() = {"--broker=" + BrokerUrlFor(lenient.port())};
  agent_.Start();
  PlainAmqp amqp(lenient.port());
  amqp.DeclareQueue("dead");
  amqp.DeclareQueue(queue_,
                    {{"x-dead-letter-exchange", ""}, {"x-dead-letter-routing-key", "dead"}});
  Subscribe();
  amqp.Publish(queue_, {{"large", std::string(9 * kMiB, 'x')},
                        {"huge", std::string(20 * kMiB, 'x')},
                        {"small", "small"}});
  EXPECT_THAT(Consume(1), ElementsAre("small"));
  EXPECT_EQ(Status().failed(), 2);
  EXPECT_TRUE(WaitUntil([&] { return amqp.Count("dead") == 1; }));
  agent_.Connect().Call(ParseRequest(R"({"retry":{"box":"INBOX","all":true}})")).value();
  EXPECT_EQ(Consume(1).at(0).size(), 9 * kMiB);
  EXPECT_THAT(agent_.Dump({"inbox"}).out, HasSubstr("its body has 20971520 bytes"));
}

TEST_F(ReceivingTest, AClientThatDiesWhileWaitingCostsNoAttemptButOneThatHalfClosesIsAnswered) {
  Amqp().DeclareQueue(queue_);
  Subscribe();
  const std::string requests = R"({"hello":{"application":"app"}})"
                               "\n"
                               R"({"receive":{"wait":"30s","queue":")" +
                               queue_ + "\"}}\n";
  {
    const Descriptor doomed = UnixSocket(agent_.socket(), connect).value();
    ASSERT_EQ(send(doomed.get(), requests.data(), requests.size(), 0), requests.size());
    char reply = 0;
    ASSERT_EQ(recv(doomed.get(), &reply, 1, 0), 1);
  }
  Process shell({"socat", "-t30", "-", "UNIX-CONNECT:" + agent_.socket()}, requests);
  ASSERT_TRUE(WaitUntil([&] { return !shell.out().empty(); }));
  Amqp().Publish(queue_, Numbered(1));
  EXPECT_EQ(shell.Wait(20s), 0);
  EXPECT_THAT(shell.out(), HasSubstr(R"("attempt":1)"));
}

TEST_F(ReceivingTest, BenchFollowsItsMessagesThroughTheBrokerAndBack) {
  const auto bench = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(),
                     {BuiltProgram("rr-bench"), "--json", "--socket=" + agent_.socket()});
    const Outcome outcome = RunProgram(arguments);
    return outcome.out + outcome.err;
  };
  EXPECT_THAT(bench({"drain"}), HasSubstr("no backlog"));
  link_.Cut();
  bench({"commit", "--duration=500ms"});
  const uint64_t backlog = agent_.Status().outbox().pending();
  link_.Restore();
  EXPECT_THAT(bench({"drain"}), HasSubstr("messages_per_second"));
  EXPECT_THAT(bench({"consume"}), HasSubstr(fmt::format("\"messages\":{},", backlog)));
  EXPECT_THAT(bench({"end-to-end", "--duration=100ms"}), HasSubstr("p99_ms"));
}

TEST_F(ReceivingTest, TheConsumeLoopAcksWithTheHandlersWritesAndNacksWhenItThrowsOrIsRefused) {
  Amqp().DeclareQueue(queue_);
  Subscribe(R"("max_attempts":2,"retry_delay":"1ms")");
  Amqp().Publish(queue_, Numbered(100));
  const std::jthread worker([&](const std::stop_token& stop) {
    Client client = agent_.Connect();
    const auto handle = [&](const api::Delivery& delivery, Transaction& transaction) {
      if (delivery.message_id() == "40") throw std::runtime_error("cannot parse");
      if (delivery.message_id() == "60") transaction.RequireAbsent("count");
      const api::GetReply count = client.Get("count").value();
      transaction.Put("count",
                      std::to_string(count.found() ? std::stoi(Bytes(count.value())) + 1 : 1));
    };
    EXPECT_TRUE(client.Consume(queue_, handle, stop).ok());
  });
  ASSERT_TRUE(WaitUntil([&] { return Status().failed() == 2 && Status().consumed() == 98; }));
  EXPECT_EQ(Bytes(agent_.Connect().Get("count").value().value()), "98");
  EXPECT_THAT(agent_.Dump({"inbox"}).out,
              AllOf(HasSubstr("cannot parse"), HasSubstr("not absent")));
}

}  // namespace
}  // namespace rr::testing
