// Random commits, several to a turn and across restarts, against a model that is a map.
#include <map>
#include <random>

#include "absl/strings/numbers.h"
#include "agent/client/transaction.h"
#include "agent/protocol/payload.h"
#include "tests/support/core_harness.h"
#include "tests/support/matchers.h"

namespace rr::testing {
namespace {

struct Model {
  struct Entry {
    std::string value;
    uint64_t version = 0;
    bool operator==(const Entry&) const = default;
  };
  using Keys = std::map<std::string, Entry>;

  // The reply without its message ids, or nothing if the commit is refused.
  std::optional<api::CommitReply> Apply(const api::Commit& commit) {
    if (const auto first = replies.find(commit.idempotency_key()); first != replies.end()) {
      return first->second;
    }
    for (const api::Condition& condition : commit.require()) {
      if (VersionOf(condition.key()) != condition.version()) return std::nullopt;
    }
    api::CommitReply reply;
    reply.set_version(version + 1);
    Keys next = keys;
    for (const api::Write& write : commit.writes()) {
      if (write.has_delete_()) {
        next.erase(write.key());
      } else if (write.has_put()) {
        next[write.key()] = {Bytes(write.put()), reply.version()};
      } else {
        int64_t sum = 0;
        if (next.contains(write.key()) && !absl::SimpleAtoi(next[write.key()].value, &sum)) {
          return std::nullopt;
        }
        sum += write.add().delta();
        if (sum < write.add().min() || sum > write.add().max()) return std::nullopt;
        next[write.key()] = {std::to_string(sum), reply.version()};
        reply.add_add_results(sum);
      }
    }
    keys = std::move(next);
    ++version;
    messages += commit.messages_size();
    if (!commit.idempotency_key().empty()) {
      (replies[commit.idempotency_key()] = reply).set_replayed(true);
    }
    return reply;
  }

  uint64_t VersionOf(const std::string& key) const {
    return keys.contains(key) ? keys.at(key).version : 0;
  }

  Keys keys;
  std::map<std::string, api::CommitReply> replies;
  uint64_t version = 0;
  uint64_t messages = 0;
};

class CommitModelTest : public ::testing::Test {
 protected:
  int Below(size_t bound) { return static_cast<int>(random_() % bound); }
  std::string AnyKey() { return "k" + std::to_string(Below(6)); }

  api::Commit AnyCommit() {
    if (!keyed_.empty() && Below(5) == 0) return keyed_[Below(keyed_.size())];
    Transaction transaction;
    for (int operations = Below(6); operations > 0; --operations) {
      const std::string key = AnyKey();
      const int kind = Below(8);
      if (kind == 0) transaction.Require(key, model_.VersionOf(Below(3) == 0 ? AnyKey() : key));
      if (kind == 1) transaction.Put(key, Below(3) == 0 ? "text" : std::to_string(Below(9)));
      if (kind == 2) transaction.Delete(key);
      if (kind == 3) transaction.Send("x", "", "body", Below(2) == 0 ? key : "");
      if (kind >= 4) transaction.Add(key, Below(11) - 5, -8, 8);
    }
    if (Below(3) != 0) return transaction.commit();
    return keyed_.emplace_back(transaction.IdempotencyKey(std::to_string(keyed_.size())).commit());
  }

  Model::Keys StoredKeys() {
    Model::Keys keys;
    const api::Response response = agent_.Call(R"({"scan":{}})");
    for (const api::ScanReply::Entry& entry : response.scan().entries()) {
      keys[entry.key()] = {Bytes(entry.value()), entry.version()};
    }
    return keys;
  }

  std::mt19937_64 random_{static_cast<uint64_t>(::testing::UnitTest::GetInstance()->random_seed())};
  CoreHarness agent_;
  Model model_;
  std::vector<api::Commit> keyed_;
};

TEST_F(CommitModelTest, EveryReplyAndEveryKeyIsTheModels) {
  for (int turn = 0; turn < 600; ++turn) {
    std::vector<api::Request> requests(1 + Below(6));
    std::vector<std::string> expected;
    for (api::Request& request : requests) {
      const auto reply = model_.Apply(*request.mutable_commit() = AnyCommit());
      expected.push_back(reply ? ToJson(*reply) : "CONDITION_FAILED");
    }
    std::vector<std::string> answers;
    for (api::Response& response : agent_.Call(requests)) {
      if (response.has_commit()) response.mutable_commit()->clear_message_ids();
      answers.push_back(response.has_commit() ? ToJson(response.commit())
                                              : api::Error::Code_Name(response.error().code()));
    }
    ASSERT_EQ(answers, expected) << turn;
    if (Below(50) == 0) agent_.Restart();
    ASSERT_EQ(StoredKeys(), model_.keys) << turn;
    ASSERT_EQ(agent_.Status().outbox().pending(), model_.messages) << turn;
  }
  EXPECT_THAT(agent_.Faults(), IsEmpty());
}

}  // namespace
}  // namespace rr::testing
