#include "tests/field/field_test.h"

namespace rr::testing {
namespace {

using RefusalTest = FieldTest;

TEST_F(RefusalTest, GoodMessagesPassEveryKindOfRefusalAndTheRestGoWhenTheBrokerIsPutRight) {
  const std::string user = UniqueName();
  const std::string missing = UniqueName();
  const std::string forbidden = "forbidden" + UniqueName();
  const std::string unbound = UniqueName();
  const std::string full = UniqueName();
  const std::string rest = UniqueName();
  PlainAmqp amqp = Amqp();
  amqp.DeclareExchange(forbidden);
  amqp.DeclareQueue(rest);
  amqp.Bind(rest, forbidden, "");
  amqp.DeclareQueue(full, {{"x-max-length", 2}, {"x-overflow", "reject-publish"}});
  broker_.Control({"add_user", user, "secret"});
  broker_.Control({"set_permissions", user, ".*", "^(?!forbidden)", ".*"});
  Restart(
      {"--broker=" + BrokerUrlFor(link_.port(), user + ":secret"), "--max_reconnect_delay=500ms"});

  const std::vector<std::pair<std::string, std::string>> bad = {
      {missing, ""}, {forbidden, ""}, {"amq.direct", unbound}, {"", full}};
  CommitMany(agent_, 2001, [&](int number, api::Message& message) {
    const bool is_bad = number % 100 == 50;
    message.set_exchange(is_bad ? bad[number / 100 % 4].first : "");
    message.set_routing_key(is_bad ? bad[number / 100 % 4].second : queue_);
    message.mutable_body()->set_text(number == 1000 ? std::string(8'000'000, 'x') : "x");
    // One refusal would fail it.
    if (!is_bad && number != 1000) message.set_max_attempts(1);
  });
  ASSERT_TRUE(WaitUntil([&] {
    const api::OutboxStatus outbox = agent_.Status().outbox();
    return outbox.failed() == 1 && outbox.pending() == 18;
  })) << ToJson(agent_.Status());
  EXPECT_EQ(amqp.Count(queue_), 1980) << "each once";
  EXPECT_THAT(agent_.Dump({"outbox"}).out,
              AllOf(HasSubstr("NOT_FOUND"), HasSubstr("ACCESS_REFUSED"), HasSubstr("NO_ROUTE"),
                    HasSubstr("rejected"), HasSubstr("larger than")));

  amqp.DeclareExchange(missing);
  amqp.Bind(rest, missing, "");
  amqp.Bind(rest, "amq.direct", unbound);
  broker_.Control({"set_permissions", user, ".*", ".*", ".*"});
  size_t from_full = 0;
  EXPECT_TRUE(WaitUntil([&] { return (from_full += amqp.Drain(full).size()) == 5; }));
  EXPECT_TRUE(agent_.WaitForEmptyOutbox());
  EXPECT_EQ(amqp.Count(rest), 15);
}

TEST_F(RefusalTest, AHundredThousandRefusedMessagesCostOnlyProbesAndSlowNobody) {
  const std::string later = UniqueName();
  Restart({"--max_reconnect_delay=1s"});
  CommitMany(agent_, 100'000, [&](int number, api::Message& message) {
    message.set_routing_key(later);
    message.set_group(std::to_string(number % 50'000));
  });
  Send("good");
  ASSERT_TRUE(WaitUntil([&] { return agent_.Status().outbox().confirmed() == 1; }));
  EXPECT_EQ(agent_.Status().outbox().held(), 100'000);
  const uint64_t bytes = agent_.Status().link().bytes_sent();
  EXPECT_LT(bytes, 50'000);
  EXPECT_FALSE(WaitUntil([&] { return agent_.Status().link().bytes_sent() > bytes + 3000; }, 3s));
  EXPECT_LT(MemoryBytes(), MemoryBound(64 * kMiB));

  Amqp().DeclareQueue(later);
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  EXPECT_EQ(Amqp().Count(later), 100'000);
}

TEST_F(RefusalTest, WhatRemainsOfATtlReachesTheReceiver) {
  Client client = agent_.Connect();
  ASSERT_TRUE(client.Subscribe(queue_).ok());
  ASSERT_TRUE(
      client
          .Call(ParseRequest(R"({"commit":{"messages":[{"ttl":"60s","delay":"1s","routing_key":")" +
                             queue_ + R"("}]}})"))
          .ok());
  const int expiration =
      std::stoi(client.Receive(queue_, 1, 30s).value().deliveries().at(0).expiration());
  EXPECT_THAT(expiration, AllOf(::testing::Le(59'000), ::testing::Gt(30'000)));
}

}  // namespace
}  // namespace rr::testing
