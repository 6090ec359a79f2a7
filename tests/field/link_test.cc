#include <csignal>
#include <list>

#include "tests/field/field_test.h"

namespace rr::testing {
namespace {

using Clock = std::chrono::steady_clock;
using LinkTest = FieldTest;
using SlowLinkTest = FieldTest;

// Two heartbeats of 1 s, with room for a busy machine.
constexpr auto kNoticed = 4s;

TEST_F(LinkTest, ALinkThatFallsSilentAtAnyStageIsNoticedAndCommitsNeverWaitForIt) {
  ASSERT_TRUE(agent_.Connect().Subscribe(queue_).ok());
  // In the greeting, in the login, and in a 6 MB delivery.
  for (const uint64_t bytes : {1, 600, 3'000'000}) {
    link_.SilenceAfter(bytes);
    Restart({"--heartbeat=1s"});
    Send(bytes > 1000 ? Noise(6'000'000) : "small");
    EXPECT_TRUE(WaitUntil(
        [&] { return ToJson(agent_.Status()).find("nothing heard") != std::string::npos; },
        kNoticed))
        << bytes;
  }
  link_.SilenceAfter(UINT64_MAX);
  EXPECT_TRUE(WaitUntil([&] { return agent_.Status().inbox().ready() == 3; }));
}

TEST_F(LinkTest, ALinkThatGoesHalfOpenInALargePublishIsNoticed) {
  Restart({"--heartbeat=1s", "--max_reconnect_delay=100ms"});
  for (const auto direction : {FaultProxy::kToBroker, FaultProxy::kFromBroker}) {
    ASSERT_TRUE(agent_.WaitForLink(api::LinkStatus::UP));
    const uint64_t connections = link_.connections();
    link_.Swallow(direction);
    Send(Noise(6'000'000));
    EXPECT_TRUE(WaitUntil([&] { return link_.connections() > connections; }, kNoticed + 1s));
    ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  }
}

TEST_F(LinkTest, OneGroupFillsALongThinLinkAndAnUrgentMessageStillOvertakes) {
  constexpr uint64_t kBitsPerSecond = 1'000'000;
  const std::string urgent = UniqueName();
  PlainAmqp amqp = Amqp();
  amqp.DeclareQueue(urgent);
  link_.Shape(600ms, kBitsPerSecond);
  SendMany(100'000, 256, "g");
  ASSERT_TRUE(WaitUntil([&] { return amqp.Count(queue_) > 1500; }));

  const auto start = Clock::now();
  const uint32_t before = amqp.Count(queue_);
  api::Message message;
  message.set_routing_key(urgent);
  message.set_priority(9);
  for (uint32_t sent = 1; sent <= 5; ++sent) {
    ASSERT_TRUE(agent_.Connect().Commit(Transaction().Send(message)).ok());
    EXPECT_TRUE(WaitUntil([&] { return amqp.Count(urgent) == sent; }, 3s));
  }
  ASSERT_TRUE(WaitUntil([&] { return amqp.Count(queue_) > before + 2500; }));
  const double messages_per_second =
      (amqp.Count(queue_) - before) / std::chrono::duration<double>(Clock::now() - start).count();
  const api::StatusReply status = agent_.Status();
  const auto bytes_each =
      static_cast<double>(status.link().bytes_sent()) /
      static_cast<double>(status.outbox().confirmed() + status.outbox().in_flight());
  const double used = 8 * bytes_each * messages_per_second / kBitsPerSecond;
  RecordProperty("share_of_link", std::to_string(used));
  EXPECT_GT(used, 0.9);
  EXPECT_LE(bytes_each - 256 - static_cast<double>(queue_.size()), 250);
}

TEST_F(SlowLinkTest, AMegabyteEachWayAt32KbitFinishesWithNoTimeoutAndNoResend) {
  const std::string incoming = UniqueName();
  Amqp().DeclareQueue(incoming);
  ASSERT_TRUE(agent_.Connect().Subscribe(incoming).ok());
  ASSERT_TRUE(agent_.WaitForLink(api::LinkStatus::UP) && agent_.WaitForConsumer());
  const uint64_t connections = link_.connections();
  link_.Shape(600ms, 32'000);
  Amqp().Publish(incoming, {{"large", Noise(1'000'000)}});
  Send(Noise(1'000'000));
  for (int second = 0; second < 400; ++second) {
    const api::StatusReply status = agent_.Status();
    if (status.outbox().confirmed() == 1 && status.inbox().ready() == 1) break;
    std::this_thread::sleep_for(1s);
  }
  EXPECT_EQ(agent_.Status().inbox().ready(), 1);
  EXPECT_EQ(agent_.Status().outbox().confirmed(), 1);
  EXPECT_EQ(Amqp().Count(queue_), 1);
  EXPECT_EQ(link_.connections(), connections);
}

TEST_F(LinkTest, AResourceAlarmBlocksPublishingAndNothingElse) {
  const Broker broker;
  FaultProxy link(broker.port());
  PlainAmqp amqp(broker.port());
  amqp.DeclareQueue(queue_);
  amqp.DeclareQueue("incoming");
  amqp.Publish("incoming", {{"1", "1"}});
  broker.Control({"set_disk_free_limit", "100000GB"});
  agent_.flags() = {"--broker=" + BrokerUrlFor(link.port()), "--heartbeat=1s"};
  agent_.Start();
  CommitMany(agent_, 50'000, [&](int, api::Message& message) {
    message.set_routing_key(queue_);
    message.set_max_attempts(1);
    message.mutable_body()->set_bytes(std::string(2000, 'x'));
  });
  ASSERT_TRUE(agent_.WaitForLink(api::LinkStatus::BLOCKED));
  ASSERT_TRUE(agent_.Connect().Subscribe("incoming").ok());
  EXPECT_THAT(agent_.Connect().Receive("incoming", 1, 30s).value().deliveries(), SizeIs(1));
  ASSERT_TRUE(WaitUntil([&] { return agent_.Status().link().state_seconds() >= 5; }));
  EXPECT_THAT(agent_.Status().link().last_error(), HasSubstr("low on disk"));
  EXPECT_LT(MemoryBytes(), MemoryBound(64 * kMiB));

  broker.Control({"set_disk_free_limit", "1MB"});
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  EXPECT_EQ(amqp.Count(queue_), 50'000);
  EXPECT_EQ(link.connections(), 2);
}

TEST_F(LinkTest, KillingTheConnectedNodeOfAClusterLosesNothing) {
  const Broker first;
  Broker second("", "", &first);
  const Broker third("", "", &first);
  for (const Broker* node : {static_cast<const Broker*>(&second), &third}) {
    node->Control({"stop_app"});
    node->Control({"join_cluster", first.node()});
    node->Control({"start_app"});
  }
  agent_.flags() = {fmt::format("--broker={},{},{}", BrokerUrlFor(second.port()),
                                BrokerUrlFor(third.port()), BrokerUrlFor(first.port()))};
  agent_.Start();
  api::Declare declare;
  declare.add_queues()->set_name(queue_);
  Client client = agent_.Connect();
  ASSERT_TRUE(client.Declare(declare).ok() && client.Subscribe(queue_).ok());
  ASSERT_TRUE(WaitUntil([&] { return agent_.Status().link().state_seconds() >= 2; }));

  constexpr int kCount = 20'000;
  CommitMany(agent_, kCount, [&](int number, api::Message& message) {
    message.set_routing_key(queue_);
    message.set_group("g");
    message.mutable_body()->set_text(std::to_string(number));
  });
  ASSERT_TRUE(WaitUntil([&] { return agent_.Status().outbox().confirmed() > 1000; }));
  second.Kill();
  for (int next = 0; next < kCount;) {
    const api::ReceiveReply batch = client.Receive(queue_, 1000, 60s).value();
    ASSERT_THAT(batch.deliveries(), Not(IsEmpty())) << ToJson(agent_.Status());
    Transaction acks;
    for (const api::Delivery& delivery : batch.deliveries()) {
      ASSERT_EQ(delivery.body().text(), std::to_string(next++));
      acks.Ack(delivery);
    }
    ASSERT_TRUE(client.Commit(acks).ok());
  }
  EXPECT_THAT(agent_.Status().link().broker(), Not(HasSubstr(std::to_string(second.port()))));
}

TEST_F(LinkTest, TwoHundredAgentsSpreadTheirReconnects) {
  constexpr size_t kAgents = 200;
  agent_.Stop();
  std::list<AgentProcess> fleet;
  while (fleet.size() < kAgents) fleet.emplace_back(agent_.flags());
  for (const AgentProcess& agent : fleet) ASSERT_TRUE(agent.WaitForLink(api::LinkStatus::UP));
  const size_t before = link_.connections();
  link_.Cut();
  ASSERT_TRUE(WaitUntil([&] { return link_.connections() >= before + kAgents; }));
  const std::vector<Clock::time_point> arrivals = link_.arrivals();
  for (size_t i = before; i + kAgents / 3 < before + kAgents; ++i) {
    ASSERT_GT(arrivals[i + kAgents / 3] - arrivals[i], 100ms) << "a third of them came at once";
  }
  for (AgentProcess& agent : fleet) agent.process().Signal(SIGTERM);
}

TEST_F(LinkTest, AWrongPasswordBacksOffPastTheUsualLimitUntilItsFileChanges) {
  const TempDir dir;
  WriteFile(dir / "password", "hunter2\n");
  agent_.Stop();
  const uint64_t before = link_.connections();
  Restart({"--broker=" + BrokerUrlFor(link_.port(), "guest"), "--password_file=" + dir / "password",
           "--max_reconnect_delay=50ms"});
  ASSERT_TRUE(WaitForError("ACCESS_REFUSED"));
  EXPECT_FALSE(WaitUntil([&] { return link_.connections() > before + 3; }, 5s));
  EXPECT_THAT(ToJson(agent_.Status()) + agent_.process().err(), Not(HasSubstr("hunter2")));
  WriteFile(dir / "password", "guest\r\n");
  EXPECT_TRUE(WaitUntil([&] { return agent_.Status().link().state() == api::LinkStatus::UP; }, 1s));
}

TEST_F(LinkTest, AConnectionThatDropsAtOnceDoesNotResetTheBackoff) {
  for (int drop = 0; drop < 2; ++drop) {
    ASSERT_TRUE(agent_.WaitForLink(api::LinkStatus::UP));
    link_.Cut();
    link_.Restore();
    ASSERT_TRUE(agent_.WaitForLink(api::LinkStatus::DOWN));
  }
  const uint64_t connections = link_.connections();
  EXPECT_FALSE(WaitUntil([&] { return link_.connections() > connections; }, 1900ms));
}

TEST_F(LinkTest, BytesAreCountedAndCanBeCapped) {
  agent_.Stop();
  const uint64_t before = link_.bytes(FaultProxy::kToBroker);
  Restart({"--max_send_rate=100kB"});
  const auto start = Clock::now();
  SendMany(3, 100'000);
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  EXPECT_GT(Clock::now() - start, 2800ms);
  EXPECT_EQ(agent_.Status().link().bytes_sent(), link_.bytes(FaultProxy::kToBroker) - before);
  EXPECT_GT(agent_.Status().link().bytes_received(), 500);
}

}  // namespace
}  // namespace rr::testing
