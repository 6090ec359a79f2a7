#include <csignal>
#include <filesystem>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "agent/protocol/limits.h"
#include "tests/support/core_harness.h"
#include "tests/support/loopback.h"
#include "tests/support/noise.h"
#include "tests/system/broker_test.h"

namespace rr::testing {
namespace {

class SendingTest : public BrokerTest {
 protected:
  void SetUp() override {
    Amqp().DeclareQueue(queue_);
    ASSERT_TRUE(agent_.WaitForLink(api::LinkStatus::UP));
  }

  // Gets the first message, which goes alone, out of the way.
  void WarmUp(size_t bytes = 1) {
    Send(std::string(bytes, 'w'));
    ASSERT_TRUE(agent_.WaitForEmptyOutbox());
    Amqp().Drain(queue_);
  }

  bool WaitForInFlight(uint64_t count) {
    return WaitUntil([&] { return agent_.Status().outbox().in_flight() == count; });
  }
};

// Commits numbered messages to one group, repeating any commit that gets no answer. Every seventh
// is preceded by one that must be refused.
class Sender {
 public:
  Sender(std::string socket, std::string queue, std::string group)
      : socket_(std::move(socket)), queue_(std::move(queue)), group_(std::move(group)) {}

  // Returns the ids of the acknowledged messages.
  const std::vector<std::string>& Finish() {
    thread_.request_stop();
    thread_.join();
    return ids_;
  }

 private:
  void Run(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const std::string number = std::to_string(ids_.size());
      if (ids_.size() % 7 == 0) {
        EXPECT_THAT(Commit(Transaction().Send("", queue_, "refused", group_).Add("floor", -1, 0)),
                    FailsWith("goes below"));
      }
      const auto reply = Commit(
          Transaction().IdempotencyKey(number).Add("count", 1).Send("", queue_, number, group_));
      ASSERT_TRUE(reply.ok()) << reply.status();
      ids_.push_back(reply->message_ids(0));
      ASSERT_EQ(reply->add_results(0), ids_.size());
      std::this_thread::sleep_for(1ms);
    }
  }

  absl::StatusOr<api::CommitReply> Commit(const Transaction& transaction) {
    absl::StatusOr<api::CommitReply> reply;
    EXPECT_TRUE(WaitUntil([&] {
      reply = agent_.ok() ? agent_->Commit(transaction) : agent_.status();
      if (reply.ok() || absl::IsFailedPrecondition(reply.status())) return true;
      agent_ = Client::Connect(socket_, group_, /*patience=*/0s);
      return false;
    }));
    return reply;
  }

  const std::string socket_;
  const std::string queue_;
  const std::string group_;
  absl::StatusOr<Client> agent_;
  std::vector<std::string> ids_;
  std::jthread thread_{[this](const std::stop_token& stop) { Run(stop); }};
};

TEST_F(SendingTest, EveryAcknowledgedCommitArrivesInOrderThroughCutsAndCrashes) {
  const std::string queue = UniqueName();
  api::Declare declare;
  declare.add_queues()->set_name(queue);
  ASSERT_TRUE(agent_.Connect().Declare(declare).ok());
  std::map<std::string, Sender> senders;
  for (const char* group : {"a", "b", "c"}) {
    senders.try_emplace(group, agent_.socket(), queue, group);
  }

  std::mt19937 random(::testing::UnitTest::GetInstance()->random_seed());
  const auto let_commits_flow = [&] {
    const uint64_t target = agent_.Status().outbox().pending() + 20 + random() % 200;
    ASSERT_TRUE(WaitUntil([&] { return agent_.Status().outbox().pending() >= target; }));
  };
  for (int round = 0; round < 12; ++round) {
    const uint64_t confirmed = agent_.Status().outbox().confirmed();
    ASSERT_TRUE(WaitUntil([&] { return agent_.Status().outbox().confirmed() > confirmed + 50; }));
    if (round % 3 == 0) link_.Cut();
    if (round % 3 == 1) link_.Swallow(FaultProxy::kToBroker);
    if (round % 3 == 2) link_.Swallow(FaultProxy::kFromBroker);
    let_commits_flow();
    if (round % 2 == 0) {
      agent_.Crash();
      agent_.Start();
    }
    link_.Cut();
    link_.Restore();
  }

  std::map<std::string, std::vector<std::string>> acknowledged;
  for (auto& [group, sender] : senders) acknowledged[group] = sender.Finish();
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  std::map<std::string, std::vector<std::string>> first_copies;
  size_t duplicates = 0;
  for (const PlainMessage& message : Amqp().Drain(queue)) {
    ASSERT_NE(message.body, "refused");
    std::vector<std::string>& ids =
        first_copies[std::get<std::string>(message.headers.at("rr-group"))];
    const size_t number = std::stoul(message.body);
    ASSERT_LE(number, ids.size()) << "it came before its predecessor";
    if (number == ids.size()) {
      ids.push_back(message.id);
    } else {
      ++duplicates;
    }
    ASSERT_EQ(message.id, ids[number]);
    if (number > 0) {
      ASSERT_EQ(std::get<std::string>(message.headers.at("message_previous_id")), ids[number - 1]);
    }
  }
  EXPECT_TRUE(first_copies == acknowledged);
  EXPECT_GT(duplicates, 0) << "no confirm was swallowed, so resending went untested";
}

TEST_F(SendingTest, SwallowedConfirmsAreNoticedAndTheSameIdsAreSentAgain) {
  WarmUp();
  link_.Swallow(FaultProxy::kFromBroker);
  const std::string first = Send("1", "g");
  const std::string second = Send("2", "g");
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  std::vector<std::string> ids;
  for (const PlainMessage& message : Amqp().Drain(queue_)) ids.push_back(message.id);
  EXPECT_THAT(ids, ElementsAre(first, second, first, second));
  EXPECT_THAT(agent_.Status().link().last_error(), HasSubstr("nothing heard"));
}

TEST_F(SendingTest, SwallowedPublishesAreSentAgainUnprompted) {
  link_.Swallow(FaultProxy::kToBroker);
  Send("1");
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  EXPECT_THAT(Bodies(Amqp().Drain(queue_)), ElementsAre("1"));
  EXPECT_GT(link_.connections(), 1);
}

TEST_F(SendingTest, AnIdleLinkIsKeptAlive) {
  const uint64_t before = link_.bytes(FaultProxy::kFromBroker);
  constexpr uint64_t kHeartbeatBytes = 8;
  ASSERT_TRUE(WaitUntil(
      [&] { return link_.bytes(FaultProxy::kFromBroker) >= before + 9 * kHeartbeatBytes; }));
  EXPECT_EQ(link_.connections(), 1);
}

TEST_F(SendingTest, StartsAndCommitsWithTheBrokerDownThenResumesUnprompted) {
  agent_.Stop();
  link_.Cut();
  agent_.Start();
  Send("offline");
  EXPECT_EQ(agent_.Status().link().state(), api::LinkStatus::DOWN);
  link_.Restore();
  PlainAmqp amqp = Amqp();
  EXPECT_TRUE(WaitUntil([&] { return amqp.Count(queue_) == 1; }));
}

TEST_F(SendingTest, FailsOverToTheNextBroker) {
  agent_.flags() = {"--broker=" + BrokerUrlFor(FreePort()) + "," + BrokerUrlFor(link_.port())};
  agent_.Start();
  Send("1");
  EXPECT_TRUE(agent_.WaitForEmptyOutbox());
}

TEST_F(SendingTest, AWrongPasswordIsNamedAndNeverShown) {
  agent_.flags() = {"--broker=" + BrokerUrlFor(link_.port(), "guest:hunter2")};
  agent_.Start();
  ASSERT_TRUE(WaitUntil([&] { return !agent_.Status().link().last_error().empty(); }));
  EXPECT_THAT(ToJson(agent_.Status()) + agent_.process().err(),
              AllOf(HasSubstr("ACCESS_REFUSED"), Not(HasSubstr("hunter2"))));
}

TEST_F(SendingTest, PikaReadsTheMessageWithItsPropertiesAndHeaders) {
  const std::string previous = Send("first", "alice");
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  EXPECT_FALSE(Amqp().Drain(queue_).at(0).headers.contains("message_previous_id"));
  api::Commit commit =
      ParseRequest(R"({"commit":{"messages":[{"group":"alice","body":{"bytes":"AP8="},
      "content_type":"a/b","content_encoding":"gzip","correlation_id":"c","reply_to":"r","type":"t",
      "app_id":"i","timestamp":5,"priority":7,"headers":{"text":{"text":"é"},"bytes":{"bytes":"/w=="},
      "integer":{"integer":-5},"long":{"integer":5000000000},"real":{"real":2},"flag":{"boolean":true},"void":{},
      "time":{"timestamp":86400},"money":{"decimal":{"scale":2,"digits":150}},
      "nested":{"table":{"fields":{"list":{"array":{"items":[{"integer":1},{"text":"a"}]}}}}}}}]}})")
          .commit();
  commit.mutable_messages(0)->set_routing_key(queue_);
  const std::string id = agent_.Connect().Commit(commit).value().message_ids(0);
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());

  const Outcome pika = RunProgram({"/usr/bin/python3", SourceFile("tests/system/read_with_pika.py"),
                                   std::to_string(broker_.port()), queue_});
  for (const std::string& line : std::vector<std::string>{"message_id='" + id + "'",
                                                          "message_previous_id='" + previous + "'",
                                                          "message_application='app'",
                                                          "message_type=1",
                                                          "rr-group='alice'",
                                                          "rr-position=2",
                                                          "rr-settled=1",
                                                          "delivery_mode=2",
                                                          "content_type='a/b'",
                                                          "content_encoding='gzip'",
                                                          "correlation_id='c'",
                                                          "reply_to='r'",
                                                          "type='t'",
                                                          "app_id='i'",
                                                          "timestamp=5",
                                                          "text='\\xe9'",
                                                          "bytes=b'\\xff'",
                                                          "integer=-5",
                                                          "long=5000000000",
                                                          "real=2",
                                                          "flag=True",
                                                          "void=None",
                                                          "time=datetime.datetime(1970, 1, 2, 0, 0",
                                                          "money=Decimal('1.50')",
                                                          "nested={'list': [1, 'a']}",
                                                          "body=b'\\x00\\xff'"}) {
    EXPECT_THAT(pika.out, HasSubstr(line)) << pika.err;
  }
  EXPECT_THAT(pika.out, Not(HasSubstr("priority")));
}

TEST_F(SendingTest, BodiesOfAwkwardSizesAndTheLargestHeadersArriveWhole) {
  std::vector<std::string> bodies;
  for (const size_t size : {0, 131'063, 131'064, 131'065, 262'128, 6'000'000}) {
    Send(bodies.emplace_back(Noise(size)));
  }
  api::Message message;
  message.set_routing_key(queue_);
  message.set_correlation_id(std::string(255, 'c'));
  (*message.mutable_headers())["h"].set_text(std::string(limits::kHeaderBytes - 11, 'h'));
  ASSERT_TRUE(agent_.Connect().Commit(Transaction().Send(message)).ok());
  bodies.emplace_back();
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  EXPECT_TRUE(Bodies(Amqp().Drain(queue_)) == bodies);
}

TEST_F(SendingTest, UnroutableMessagesWaitHoldUpNobodyAndGoOnceTheBrokerIsPutRight) {
  const std::string later = UniqueName();
  Client client = agent_.Connect();
  ASSERT_TRUE(
      client.Commit(Transaction().Send("", later, "no queue").Send(later, "k", "no exchange"))
          .ok());
  Send("good");
  ASSERT_TRUE(WaitUntil([&] { return agent_.Status().outbox().confirmed() == 1; }));
  ASSERT_TRUE(WaitUntil([&] { return agent_.Status().outbox().held() == 2; }));
  EXPECT_THAT(ToJson(agent_.Status()), AllOf(HasSubstr("NO_ROUTE"), HasSubstr("no exchange")));
  EXPECT_THAT(agent_.Dump({"outbox"}).out, AllOf(HasSubstr("held"), HasSubstr("NO_ROUTE")));
  EXPECT_THAT(Bodies(Amqp().Drain(queue_)), ElementsAre("good"));

  Amqp().DeclareQueue(later);
  Amqp().DeclareExchange(later);
  Amqp().Bind(later, later, "k");
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  EXPECT_THAT(Bodies(Amqp().Drain(later)),
              ::testing::UnorderedElementsAre("no queue", "no exchange"));
}

TEST_F(SendingTest, ABodyAboveTheBrokersLimitFailsAloneWithItsReason) {
  Send("before");
  Send(std::string(limits::kPayloadBytes, 'x'));
  Send("after");
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  EXPECT_THAT(Bodies(Amqp().Drain(queue_)), ElementsAre("before", "after"));
  EXPECT_THAT(agent_.Dump({"outbox"}).out, AllOf(HasSubstr("failed"), HasSubstr("larger than")));
}

TEST_F(SendingTest, DeclareWorksOfflineMakesSafeQueuesAndLeavesExistingOnesAlone) {
  const std::string made = UniqueName();
  api::Declare declare;
  declare.add_exchanges()->set_name(made);
  for (const std::string& queue : {queue_, made}) {
    declare.add_queues()->set_name(queue);
    api::Declare::Binding& binding = *declare.add_bindings();
    binding.set_queue(queue);
    binding.set_exchange(made);
  }
  link_.Cut();
  ASSERT_TRUE(agent_.Connect().Declare(declare).ok());
  ASSERT_TRUE(agent_.Connect().Commit(Transaction().Send(made, "", "to both")).ok());
  agent_.Crash();
  link_.Restore();
  agent_.Start();
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  EXPECT_THAT(agent_.Status().topology().errors(), IsEmpty());
  EXPECT_THAT(Bodies(Amqp().Drain(queue_)), ElementsAre("to both"));
  EXPECT_THAT(Bodies(Amqp().Drain(made)), ElementsAre("to both"));

  const std::string queues =
      broker_.Control({"list_queues", "name", "type", "durable", "arguments"});
  EXPECT_THAT(queues, HasSubstr(queue_ + "\tclassic\ttrue"));
  const std::string rest = queues.substr(queues.find(made));
  EXPECT_THAT(rest.substr(0, rest.find('\n')),
              AllOf(HasSubstr("\tquorum\ttrue"), HasSubstr(R"("x-single-active-consumer",true)"),
                    HasSubstr(R"("x-delivery-limit",2000000000)")));
}

TEST_F(SendingTest, ADeclarationThatTheBrokerRefusesIsShownAndStopsNothing) {
  api::Declare declare;
  declare.add_queues()->set_name("amq.reserved");
  ASSERT_TRUE(agent_.Connect().Declare(declare).ok());
  Send("1");
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  EXPECT_THAT(agent_.Status().topology().errors(),
              ElementsAre(HasSubstr("cannot declare queue amq.reserved: ACCESS_REFUSED")));
}

TEST_F(SendingTest, SigtermExitsInTimeWhileAPublishIsStuck) {
  agent_.flags() = {"--broker=" + BrokerUrlFor(link_.port())};
  agent_.Start();
  WarmUp();
  link_.Stall();
  Send(std::string(6'000'000, 'x'));
  ASSERT_TRUE(WaitForInFlight(1));
  EXPECT_EQ(agent_.Stop(), 0);
  EXPECT_FALSE(std::filesystem::exists(agent_.socket()));
  agent_.Start();
  EXPECT_TRUE(agent_.WaitForEmptyOutbox());
}

TEST_F(SendingTest, SigtermExitsInTimeDuringAHandshakeThatGetsNoAnswer) {
  const Descriptor silent = ListenOnLoopback();
  agent_.flags() = {"--broker=" + BrokerUrlFor(PortOf(silent))};
  agent_.Start();
  EXPECT_EQ(agent_.Stop(), 0);
}

// By the size of the body, since a large batch is synced by another thread.
class SyncTest : public SendingTest, public ::testing::WithParamInterface<size_t> {
 protected:
  const std::string body_ = std::string(GetParam(), 'x');
  TempDir faults_;
  AgentProcess faulty_{
      LinkFlags(),
      {"LD_PRELOAD=" + BuiltProgram("librr_sync_faults.so"), "RR_SYNC_FAULTS=" + faults_.path()}};
};

INSTANTIATE_TEST_SUITE_P(, SyncTest, ::testing::Values(1, 100'000));

TEST_P(SyncTest, NeitherTheReplyNorTheMessageLeavesBeforeTheSync) {
  ASSERT_TRUE(faulty_.WaitForLink(api::LinkStatus::UP));
  Client client = faulty_.Connect();
  WriteFile(faults_ / "hold", "");
  std::atomic<bool> answered = false;
  std::jthread committer(
      [&] { answered = client.Commit(Transaction().Send("", queue_, body_)).ok(); });
  PlainAmqp amqp = Amqp();
  // Longer than the broker waits for a heartbeat, which a slow disk must not hold up.
  EXPECT_FALSE(WaitUntil([&] { return answered || amqp.Count(queue_) > 0; }, 4s));
  std::filesystem::remove(faults_ / "hold");
  EXPECT_TRUE(WaitUntil([&] { return answered && amqp.Count(queue_) == 1; }));
  EXPECT_THAT(faulty_.Status().link().last_error(), IsEmpty());
}

TEST_P(SyncTest, AFailedSyncIsAnUnknownOutcomeThatItsIdempotencyKeyResolves) {
  const Transaction transaction =
      Transaction().IdempotencyKey("k").Add("n", 1).Send("", queue_, body_);
  Client client = faulty_.Connect();
  WriteFile(faults_ / "fail", "");
  const api::Error error = ErrorOf(client.Commit(transaction).status());
  EXPECT_EQ(error.code(), api::Error::OUTCOME_UNKNOWN);
  EXPECT_THAT(error.message(), HasSubstr("Input/output error"));
  EXPECT_EQ(Amqp().Count(queue_), 0);
  EXPECT_THAT(faulty_.Status().store().error(), HasSubstr("Input/output error"));
  EXPECT_EQ(ErrorOf(client.Get("n").status()).code(), api::Error::UNAVAILABLE);

  std::filesystem::remove(faults_ / "fail");
  ASSERT_TRUE(WaitUntil([&] { return faulty_.Status().store().error().empty(); }));
  EXPECT_THAT(client.Commit(transaction).value().add_results(), ElementsAre(1));
  ASSERT_TRUE(faulty_.WaitForEmptyOutbox());
  EXPECT_EQ(Amqp().Count(queue_), 1);
}

}  // namespace
}  // namespace rr::testing
