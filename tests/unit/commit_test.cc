#include <fmt/core.h>

#include "agent/protocol/limits.h"
#include "tests/support/core_harness.h"
#include "tests/support/matchers.h"

namespace rr::testing {
namespace {

using api::Error;

class CommitTest : public ::testing::Test {
 protected:
  void TearDown() override { EXPECT_THAT(agent_.Faults(), IsEmpty()); }

  api::Response Commit(const std::string& fields) {
    return agent_.Call(R"({"commit":{)" + fields + "}}");
  }
  api::GetReply Get(const std::string& key) {
    return agent_.Call(R"({"get":{"key":")" + key + R"("}})").get();
  }
  api::Response Add(const std::string& fields) {
    return Commit(R"("writes":[{"key":"n","add":{)" + fields + "}}]");
  }

  CoreHarness agent_;
};

TEST_F(CommitTest, KeysAndMessagesTakeEffectTogether) {
  const api::CommitReply reply =
      Commit(R"("writes":[{"key":"a","put":{"text":"1"}}],"messages":[{"exchange":"x"}])").commit();
  agent_.Restart();
  EXPECT_THAT(reply.message_ids(), SizeIs(1));
  EXPECT_EQ(ToJson(Get("a")), R"({"found":true,"value":{"text":"1"},"version":"1"})");
  EXPECT_EQ(agent_.Status().outbox().pending(), 1);
}

TEST_F(CommitTest, ARefusedCommitLeavesNothingAndNamesTheOperation) {
  const api::Response response =
      Commit(R"("idempotency_key":"k","messages":[{"exchange":"x","group":"g"}],
      "writes":[{"key":"a","put":{"text":"1"}},{"key":"n","add":{"delta":-50,"min":0}}])");
  EXPECT_THAT(response, IsError(Error::CONDITION_FAILED, "n is 0; adding -50 goes below 0"));
  EXPECT_EQ(response.error().operation(), "writes[1]");
  EXPECT_FALSE(Get("a").found());
  EXPECT_EQ(agent_.Status().outbox().pending(), 0);
  EXPECT_EQ(Commit(R"("idempotency_key":"k")").commit().version(), 1);
}

TEST_F(CommitTest, AConditionComparesVersionsWhichAreNeverReused) {
  const std::string create =
      R"("require":[{"key":"a","version":0}],"writes":[{"key":"a","put":{}}])";
  EXPECT_THAT(Commit(create), Succeeds());
  EXPECT_THAT(Commit(create), IsError(Error::CONDITION_FAILED, "a is at version 1, not absent"));
  EXPECT_THAT(Commit(R"("require":[{"key":"a","version":1}],"writes":[{"key":"a","delete":{}}])"),
              Succeeds());
  agent_.Restart();
  EXPECT_THAT(Commit(create), Succeeds());
  EXPECT_EQ(Get("a").version(), 3);
}

TEST_F(CommitTest, AnAddSeesTheEarlierWritesOfItsCommit) {
  EXPECT_THAT(Commit(R"("writes":[{"key":"n","add":{"delta":5}},{"key":"n","add":{"delta":2}},
      {"key":"n","put":{"text":"40"}},{"key":"n","add":{"delta":2}},
      {"key":"n","delete":{}},{"key":"n","add":{"delta":-1}}])")
                  .commit()
                  .add_results(),
              ElementsAre(5, 7, 42, -1));
  EXPECT_EQ(Get("n").value().text(), "-1");
}

TEST_F(CommitTest, AnAddKeepsToItsBoundsAndToCounters) {
  EXPECT_THAT(Add(R"("delta":11,"max":10)"), IsError(Error::CONDITION_FAILED, "goes above 10"));
  EXPECT_THAT(Add(R"("delta":9223372036854775807)"), Succeeds());
  EXPECT_THAT(Add(R"("delta":1)"), IsError(Error::CONDITION_FAILED, "overflows"));
  Commit(R"("writes":[{"key":"n","put":{"text":"12 apples"}}])");
  EXPECT_THAT(Add(R"("delta":1)"), IsError(Error::CONDITION_FAILED, "not a counter"));
}

TEST_F(CommitTest, ARequestSeesTheEarlierOnesOfItsTurn) {
  const api::Request take = ParseRequest(
      R"({"commit":{"require":[{"key":"lock"}],"writes":[{"key":"lock","put":{"text":"mine"}}]}})");
  const auto replies = agent_.Call({take, take, ParseRequest(R"({"scan":{}})")});
  EXPECT_THAT(replies,
              ElementsAre(Succeeds(), IsError(Error::CONDITION_FAILED, "lock"), Succeeds()));
  EXPECT_THAT(replies[2].scan().entries(), SizeIs(1));
}

TEST_F(CommitTest, ARepeatGetsTheFirstReplyEvenIfItsConditionsNoLongerHold) {
  const std::string fields = R"("idempotency_key":"t-17","require":[{"key":"n"}],
      "writes":[{"key":"n","add":{"delta":3}}],
      "messages":[{"exchange":"x","headers":{"a":{},"b":{},"c":{},"d":{},"e":{},"f":{}}}])";
  api::CommitReply first = Commit(fields).commit();
  agent_.Restart();
  first.set_replayed(true);
  EXPECT_EQ(ToJson(Commit(fields).commit()), ToJson(first));
  EXPECT_EQ(Get("n").value().text(), "3");
  EXPECT_EQ(agent_.Status().outbox().pending(), 1);
  EXPECT_THAT(Commit(R"("idempotency_key":"t-17")"),
              IsError(Error::INVALID_ARGUMENT, "a different commit"));
}

TEST_F(CommitTest, EachApplicationHasItsOwnKeysAndIdempotencyKeys) {
  const std::string commit =
      R"({"commit":{"idempotency_key":"k","writes":[{"key":"pa","add":{"delta":1}}]}})";
  agent_.Call(commit);
  const ClientId other{2};
  agent_.Connect(other, "");
  EXPECT_THAT(agent_.Call(commit, other), IsError(Error::INVALID_ARGUMENT, "hello"));
  agent_.Call(R"({"hello":{"application":"ap"}})", other);
  EXPECT_THAT(agent_.Call(R"({"scan":{}})", other).scan().entries(), IsEmpty());
  EXPECT_EQ(ToJson(agent_.Call(commit, other).commit()), R"({"version":"2","add_results":["1"]})");
  EXPECT_THAT(agent_.Call(R"({"hello":{"application":"app"}})", other),
              IsError(Error::INVALID_ARGUMENT, "open another"));
}

TEST_F(CommitTest, AValueComesBackAsTextOnlyIfItIsUtf8) {
  Commit(R"("writes":[{"key":"a","put":{"bytes":"aGk="}},{"key":"b","put":{"bytes":"/w=="}}])");
  EXPECT_EQ(ToJson(Get("a").value()), R"({"text":"hi"})");
  EXPECT_EQ(ToJson(Get("b").value()), R"({"bytes":"/w=="})");
}

TEST_F(CommitTest, AScanPagesThroughAPrefixOrReadsAList) {
  for (const char* key : {"a", "b/1", "b/2", "b/3", "c"}) {
    Commit(fmt::format(R"("writes":[{{"key":"{}","put":{{}}}}])", key));
  }
  const auto scan = [&](const std::string& fields) {
    const api::ScanReply page = agent_.Call(R"({"scan":{)" + fields + "}}").scan();
    std::string keys;
    for (const auto& entry : page.entries()) keys += entry.key() + " ";
    return keys + "> " + page.next();
  };
  EXPECT_EQ(scan(R"("prefix":"b/","limit":2)"), "b/1 b/2 > b/2");
  EXPECT_EQ(scan(R"("prefix":"b/","limit":1,"after":"b/2")"), "b/3 > ");
  EXPECT_EQ(scan(R"("prefix":"b/","after":"z")"), "> ");
  EXPECT_EQ(scan(R"("keys":["c","missing","a"])"), "c a > ");
}

TEST_F(CommitTest, WhatCouldNeverBePublishedIsRefused) {
  const std::string long_text(256, 'x');
  for (const char* field : {"exchange", "routing_key", "content_type", "content_encoding",
                            "correlation_id", "reply_to", "type", "app_id"}) {
    EXPECT_THAT(
        Commit(fmt::format(R"("messages":[{{"{}":"{}"}}])", field, long_text)),
        IsError(Error::TOO_LARGE, fmt::format("{} has 256 bytes; the limit is 255", field)));
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("headers":{")" + long_text + R"(":{}})", "a name in headers has 256"},
      {R"("headers":{"t":{"table":{"fields":{")" + long_text + R"(":{}}}}})", "a name in headers"},
      {R"("headers":{"h":{"text":")" + std::string(limits::kHeaderBytes, 'x') + R"("}})",
       "headers has"},
      {R"("headers":{"message_type":{"integer":1}})", "is the agent's"},
      {R"("headers":{"rr-settled":{"integer":1}})", "is the agent's"},
      {R"("headers":{"CC":{"text":"q"}})", "array"},
      {R"("headers":{"h":{"array":{"items":[{"real":"NaN"}]}}})", "finite"},
      {R"("headers":{"h":{"decimal":{"scale":256}}})", "scale"},
      {R"("reply_to":"amq.rabbitmq.reply-to")", "direct reply-to"},
      {R"("priority":10)", "0 to 9"},
      {R"("ttl":"0s")", "ttl must be"},
      {R"("ttl":"1s","delay":"2s")", "before the delay"},
      {R"("group":"g","delay":"1s")", "order wins"},
      {R"("group":"g","replace_key":"k")", "order wins"},
      {R"("group":")" + std::string(51, 'g') + "\"", "group has 51 characters"},
      {R"("group":"a\u0000b")", "control character"},
      {R"("body":{"text":")" + std::string(limits::kPayloadBytes + 1, 'x') + R"("})", "body has"},
  };
  for (const auto& [fields, message] : cases) {
    const Error error =
        Commit(R"("messages":[{"exchange":"x"},{"exchange":"x",)" + fields + "}]").error();
    EXPECT_THAT(error.message(), HasSubstr(message));
    EXPECT_EQ(error.operation(), "messages[1]");
  }
  EXPECT_THAT(Commit(R"("messages":[{}])"), IsError(Error::INVALID_ARGUMENT, "needs an exchange"));
  EXPECT_EQ(agent_.Status().outbox().pending(), 0);
}

TEST_F(CommitTest, LimitsAreInclusive) {
  std::string group;
  for (int i = 0; i < 50; ++i) group += "账";
  EXPECT_THAT(Commit(R"("messages":[{"exchange":"x","group":")" + group + R"("}])"), Succeeds());

  api::Request request;
  for (size_t i = 0; i < limits::kOperations; ++i) {
    request.mutable_commit()->add_require()->set_key(std::string(limits::kKeyBytes, 'k'));
  }
  EXPECT_THAT(agent_.Call({request})[0], Succeeds());
  request.mutable_commit()->mutable_require(0)->mutable_key()->push_back('k');
  EXPECT_THAT(agent_.Call({request})[0], IsError(Error::TOO_LARGE, "key has 1025 bytes"));
  request.mutable_commit()->add_writes();
  EXPECT_THAT(agent_.Call({request})[0], IsError(Error::TOO_LARGE, "10001 operations"));
}

TEST_F(CommitTest, IdsDifferBetweenStoresWithTheSameHistoryAndClock) {
  CoreHarness twin({}, /*seed=*/2);
  const std::string commit = R"({"commit":{"messages":[{"exchange":"x"}]}})";
  EXPECT_NE(agent_.Call(commit).commit().message_ids(0), twin.Call(commit).commit().message_ids(0));
}

}  // namespace
}  // namespace rr::testing
