// Stores that this release did not just write: old ones and damaged ones.
#include <glog/logging.h>

#include <cstdlib>
#include <filesystem>
#include <random>

#include "storage/backup.h"
#include "storage/inbox_keys.h"
#include "storage/reader.h"
#include "storage/salvage.h"
#include "tests/support/process.h"
#include "tests/unit/inbox_fixture.h"

namespace rr::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::IsSubsetOf;
using ::testing::UnorderedElementsAreArray;
using Texts = std::vector<std::string>;

const Texts kOutgoing = {"failed", "refused", "g1",        "g2",    "g3",
                         "ttl",    "delayed", "droppable", "newest"};
const Texts kIncoming = {"retried", "ready", "behind", "poison", "a-1", "a-2", "a-3"};
constexpr const char* kFirstCommit =
    R"({"commit":{"idempotency_key":"once","writes":[{"key":"k","put":{"text":"v"}}]}})";

void Copy(const std::string& from, const std::string& to) {
  fs::remove_all(to);
  fs::copy(from, to, fs::copy_options::recursive);
}

void Flip(const fs::path& file, size_t at) {
  std::string contents = ReadFile(file);
  contents.at(at) ^= 4;
  WriteFile(file, contents);
}

fs::path Largest(const std::string& dir, const std::string& extension) {
  std::map<uintmax_t, fs::path> files;
  for (const fs::directory_entry& file : fs::directory_iterator(dir)) {
    if (file.path().extension() == extension) files[file.file_size()] = file;
  }
  return files.rbegin()->second;
}

class StoresTest : public InboxFixture {
 protected:
  StoresTest() { FLAGS_minloglevel = google::GLOG_FATAL; }

  api::CommitReply Send(const std::string& body, const std::string& fields = R"("exchange":"x")") {
    const api::Response response = agent_.Call(fmt::format(
        R"({{"commit":{{"messages":[{{"body":{{"text":"{}"}},{}}}]}}}})", body, fields));
    EXPECT_THAT(response, Succeeds());
    return response.commit();
  }

  // Leaves every kind of record, some in tables and some in the log.
  void WriteSample(const std::string& target) {
    ASSERT_THAT(agent_.Call(kFirstCommit), Succeeds());
    agent_.BringLinkUp();
    Send("failed", R"("exchange":"f","max_attempts":1)");
    agent_.Tell({Confirmed{.tag = 1}});
    Send("refused", R"("exchange":"r")");
    agent_.Tell({Confirmed{.tag = 2}});
    Send("g1", R"("exchange":"r","group":"g")");
    Arrive({Foreign("done"), Foreign("retried")});
    const std::vector<api::Delivery> first = Receive();
    Ack({first.at(0)});
    Nack(first.at(1));
    Arrive({Foreign("ready"), Chained("a", 1, 0)});
    agent_.Tell({Delivered{epoch_, ++tag_, Foreign("poison"), "it is malformed"}});
    Restart();
    agent_.Call(R"({"declare":{"exchanges":[{"name":"x","type":"topic"}]}})");
    Send("g2", R"("exchange":"r","group":"g","priority":9)");
    Send("g3", R"("exchange":"x","group":"g","headers":{"h":{"integer":1}})");
    Send("ttl", R"("exchange":"x","ttl":"9000000s")");
    Send("delayed", R"("exchange":"x","delay":"60s")");
    Send("droppable", R"("exchange":"x","droppable":true)");
    Send("newest", R"("exchange":"x","replace_key":"r")");
    Arrive({Foreign("behind", "ready"), Chained("a", 3, 0)});
    agent_.Restart(
        [&](const std::string& dir) { ASSERT_TRUE(storage::Backup(dir, target, {}).ok()); });
  }

  void Open(const std::string& store) {
    agent_.Restart([&](const std::string& dir) { Copy(store, dir); });
  }

  void AwaitStore() {
    ASSERT_TRUE(WaitUntil([&] {
      agent_.Wait(2s);
      return agent_.Status().store().error().empty();
    })) << agent_.Status().store().error();
  }

  // Plays a broker that takes everything, until the outbox is empty or the store fails.
  Texts DrainOutbox() {
    Texts bodies;
    agent_.BringLinkUp();
    agent_.Call(R"({"retry":{"box":"OUTBOX","all":true}})");
    for (int round = 0; round < 1000; ++round) {
      for (const DeclareTopology& declare : agent_.Take<DeclareTopology>()) {
        agent_.Tell({TopologyDeclared{declare.ticket}});
      }
      const size_t before = bodies.size();
      for (const Publish& publish : agent_.Take<Publish>()) {
        bodies.push_back(publish.message.body());
      }
      if (bodies.size() > before) agent_.Tell({Confirmed{bodies.size(), true, true}});
      const api::StatusReply status = agent_.Status();
      if (status.outbox().pending() == 0 || !status.store().error().empty()) break;
      agent_.Wait(1s);
    }
    return bodies;
  }

  Texts DrainInbox() {
    Subscribe();
    Attach();
    agent_.Wait(60s);
    Arrive({Chained("a", 2, 0)});
    agent_.Call(R"({"retry":{"box":"INBOX","all":true}})");
    return ConsumeAll();
  }

  void ExpectInOrder(const Texts& found, const Texts& order) {
    Texts members;
    std::ranges::copy_if(found, std::back_inserter(members),
                         [&](const auto& text) { return std::ranges::count(order, text) > 0; });
    EXPECT_EQ(members, order);
  }

  void ExpectWholeSample() {
    EXPECT_THAT(agent_.Faults(), IsEmpty());
    EXPECT_THAT(agent_.Status().damage(), IsEmpty());
    EXPECT_EQ(agent_.Status().outbox().failed(), 1);
    EXPECT_EQ(agent_.Call(R"({"get":{"key":"k"}})").get().value().text(), "v");
    EXPECT_TRUE(agent_.Call(kFirstCommit).commit().replayed());
    const Texts sent = DrainOutbox();
    EXPECT_THAT(sent, UnorderedElementsAreArray(kOutgoing));
    ExpectInOrder(sent, {"g1", "g2", "g3"});
    const Texts consumed = DrainInbox();
    EXPECT_THAT(consumed, UnorderedElementsAreArray(kIncoming));
    ExpectInOrder(consumed, {"a-1", "a-2", "a-3"});
    ExpectInOrder(consumed, {"ready", "behind"});
    Arrive({Foreign("done")});
    EXPECT_THAT(Receive(), IsEmpty());
  }

  TempDir dir_;
  const std::string committed_ = SourceFile("tests/stores/format-1");
};

// RR_WRITE_STORE=DIRECTORY keeps the store, to be committed when the format changes.
TEST_F(StoresTest, AStoreOfThisReleaseOpensAndDrains) {
  const char* kept = std::getenv("RR_WRITE_STORE");
  const std::string store = kept != nullptr ? kept : dir_ / "store";
  WriteSample(store);
  Open(store);
  ExpectWholeSample();
}

TEST_F(StoresTest, TheCommittedStoreOpensAndDrains) {
  Open(committed_);
  ExpectWholeSample();
}

TEST_F(StoresTest, TheCommittedStoreHasEveryKindOfRecord) {
  using namespace storage;  // NOLINT(google-build-using-namespace)
  const Store store = Store::OpenSnapshot(committed_).value();
  Reader reader(store);
  const auto expect_each = [&](const auto&... ranges) {
    EXPECT_THAT(std::vector{reader.Scan(ranges).Next()...}, ::testing::Each(true));
  };
  EXPECT_TRUE(reader.Get(LedgerKey()) && reader.Get(TopologyKey()));
  expect_each(StateRange(), OutboxRange(), ChainRange(), HandoverRange(), LineRange(), HoldRange(),
              TicketRange(), TimerRange(Timer::kExpiry), TimerRange(Timer::kDelay), ReplaceRange(),
              DroppableRange(), UsageRange(), IdempotencyRange());
  expect_each(SubscriptionRange(), InboxRange(), EntryRange(), RankRange(), ConsumeRange(),
              StrandRange(), GapRange());
  expect_each(ExpiryRange(ExpiryPage::CONSUME_RECORDS), ExpiryRange(ExpiryPage::IDEMPOTENCY_KEYS),
              ExpiryRange(ExpiryPage::CHAINS), ExpiryRange(ExpiryPage::STRANDS),
              ExpiryRange(ExpiryPage::HANDOVERS));
}

TEST_F(StoresTest, SalvagingASoundStoreLosesNothing) {
  EXPECT_THAT(storage::Salvage(committed_, dir_ / "new").value(), IsEmpty());
  Open(dir_ / "new");
  ExpectWholeSample();
}

TEST_F(StoresTest, WhereverABitFlipsTheRestIsSalvagedAndDrains) {
  for (const fs::directory_entry& file : fs::directory_iterator(committed_)) {
    const bool is_log = file.path().extension() == ".log";
    if (!is_log && file.path().extension() != ".sst") continue;
    const std::string name = file.path().filename();
    // A table's last bytes hold padding, and a log's hold only a seal.
    for (size_t at = 10; at + 60 < file.file_size(); at += is_log ? 230 : 500) {
      SCOPED_TRACE(fmt::format("{} at {}", name, at));
      Copy(committed_, dir_ / "old");
      Flip(dir_ / "old/" + name, at);
      fs::remove_all(dir_ / "new");
      ASSERT_THAT(storage::Salvage(dir_ / "old", dir_ / "new").value(), Contains(HasSubstr(name)));
      Open(dir_ / "new");
      EXPECT_THAT(DrainOutbox(), IsSubsetOf(kOutgoing));
      EXPECT_EQ(agent_.Status().outbox().pending(), 0);
      EXPECT_THAT(DrainInbox(), Not(Contains("done")));
      ASSERT_THAT(agent_.Faults(), IsEmpty());
    }
  }
}

TEST_F(StoresTest, ABadCommitInTheLogCostsOnlyItselfAndIsReportedUntilCleared) {
  Send("first");
  Send("spoilt");
  Send("third");
  const api::CommitReply last = Send("spoilt too");
  agent_.Restart([](const std::string& dir) {
    const fs::path log = Largest(dir, ".log");
    for (int i = 0; i < 2; ++i) Flip(log, ReadFile(log).find("spoilt"));
  });
  const api::CommitReply next = Send("next");
  EXPECT_GT(next.version(), last.version());
  EXPECT_THAT(next.message_ids(0), Not(::testing::EndsWith("-4")));
  EXPECT_THAT(DrainOutbox(), ElementsAre("first", "third", "next"));

  agent_.Restart([](const std::string& dir) {
    EXPECT_THAT(ReadFile(Largest(dir + "/damaged", ".log")), HasSubstr("wpoilt too"));
  });
  EXPECT_THAT(agent_.Status().damage(),
              AllOf(Contains(HasSubstr(".log: ")), Contains("1 of 3 outbox messages are missing")));
  EXPECT_THAT(agent_.Call(R"({"clear_damage":{}})"), Succeeds());
  agent_.Restart();
  EXPECT_THAT(agent_.Status().damage(), IsEmpty());
}

TEST_F(StoresTest, TheLastCommitOfAnIdleAgentIsNotTakenForATornTail) {
  std::string live;
  agent_.Restart([&](const std::string& dir) { live = dir; });
  Send("last");
  agent_.Wait(1s);
  ASSERT_TRUE(storage::Backup(live, dir_ / "copy", {}).ok());
  const fs::path log = Largest(dir_ / "copy", ".log");
  Flip(log, ReadFile(log).find("last"));
  EXPECT_THAT(storage::FindDamagedFiles(dir_ / "copy").value(), SizeIs(1));
}

TEST_F(StoresTest, ABadBlockMetWhileSendingCostsOnlyThatBlock) {
  std::mt19937_64 random(::testing::UnitTest::GetInstance()->random_seed());
  Texts bodies(100);
  for (std::string& body : bodies) {
    while (body.size() < 4000) body += std::to_string(random());
    Send(body, R"("exchange":"x","group":"g")");
  }
  agent_.Restart();
  agent_.Restart([](const std::string& dir) {
    const fs::path table = Largest(dir, ".sst");
    Flip(table, fs::file_size(table) / 2);
  });
  Texts sent = DrainOutbox();
  EXPECT_THAT(agent_.Status().store().error(), HasSubstr("checksum mismatch"));
  AwaitStore();
  for (const std::string& body : DrainOutbox()) {
    if (std::ranges::count(sent, body) == 0) sent.push_back(body);
  }
  // A block of 32 KiB holds eight or nine.
  EXPECT_THAT(sent.size(), AllOf(::testing::Ge(91), ::testing::Le(92)));
  std::erase_if(bodies, [&](const auto& body) { return std::ranges::count(sent, body) == 0; });
  EXPECT_TRUE(sent == bodies);
  EXPECT_THAT(agent_.Status().damage(), AllOf(Contains(HasSubstr(".sst: ")),
                                              Contains(HasSubstr("outbox messages are missing"))));
}

}  // namespace
}  // namespace rr::testing
