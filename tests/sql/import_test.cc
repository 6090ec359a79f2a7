#include <fmt/core.h>

#include <filesystem>

#include "storage/inbox_keys.h"
#include "storage/reader.h"
#include "tests/sql/database.h"
#include "tests/system/broker_test.h"

namespace rr::testing {
namespace {

using namespace std::string_literals;

const std::string kNames = "message_id\tproduce_application\tconsume_application\tcreate_time\n";

// Ids from 1, newest first, a second apart.
std::string ManyRows(int count) {
  std::string rows = kNames;
  for (int id = count; id > 0; --id) {
    rows += fmt::format("{}\tp\tapp\t2020-01-01 {:02}:{:02}:{:02}\n", id, id / 3600, id / 60 % 60,
                        id % 60);
  }
  return rows;
}

class ImportTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(agent_.Stop(), 0); }
  void TearDown() override { EXPECT_THAT(agent_.Dump({"verify"}).out, HasSubstr("sound")); }

  Outcome Import(const std::string& input, std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"import", "--data_dir=" + agent_.data_dir(), "--queue=" + queue_});
    return RunSql(flags, input);
  }

  // Each as "application/producer/id".
  std::vector<std::string> Consumed() {
    const storage::Store store = storage::Store::OpenSnapshot(agent_.data_dir()).value();
    storage::Reader reader(store);
    std::vector<std::string> names;
    for (auto cursor = reader.Scan(storage::ConsumeRange()); cursor.Next();) {
      if (!storage::IsFinished(cursor.record())) continue;
      const storage::ConsumeName name = storage::ParseConsumeKey(cursor.key());
      names.push_back(fmt::format("{}/{}/{}", name.application, name.producer, name.id));
    }
    return names;
  }

  uint64_t ListedBytes() {
    const storage::Store store = storage::Store::OpenSnapshot(agent_.data_dir()).value();
    return storage::Reader(store).Get(storage::LedgerKey()).value().expiring_bytes(0);
  }

  // Starts the agent, and has the broker deliver the messages, which are from "p".
  void Deliver(std::vector<PlainMessage> messages) {
    PlainAmqp amqp(SharedBroker().port());
    amqp.DeclareQueue(queue_);
    for (PlainMessage& message : messages) message.headers["message_application"] = "p";
    amqp.Publish(queue_, messages);
    agent_.flags() = {"--broker=" + BrokerUrlFor(SharedBroker().port())};
    agent_.Start();
    ASSERT_TRUE(agent_.Connect().Subscribe(queue_).ok());
  }

  AgentProcess agent_;
  const std::string queue_ = UniqueName();
};

TEST_F(ImportTest, TheAgentDropsWhatTheOldInstallationConsumed) {
  const Database db;
  db.Run(ReadFile(SourceFile("tests/sql/original_tables.sql")) + R"(
      INSERT INTO consume_record (message_id, produce_application, consume_application, create_time)
      VALUES ('old', 'p', 'app', '2021-09-10 01:02:03'), ('NULL', 'p', 'app', '0000-00-00'),
             ('a\tb\nc\\n\r''🐇', 'p', 'app', NOW()), ('nul\0', 'p', 'app', NOW()),
             ('of another', 'p', 'other', NOW()), ('from another', 'other', 'app', NOW()))");
  const Outcome outcome = Import(db.Run("SELECT * FROM consume_record"));
  EXPECT_THAT(outcome.out, HasSubstr("Rows of app: 5\nRows of other: 1\nImported: 6\n"));
  EXPECT_THAT(Consumed(), Contains("app/p/nul\0"s));
  EXPECT_THAT(agent_.Dump({"consumed", "--json"}).out, HasSubstr("1631235723"));

  Deliver({{"old"},
           {"NULL"},
           {"a\tb\nc\\n\r'🐇"},
           {"OLD"},
           {"of another"},
           {"from another"},
           {"next", "", {{"message_previous_id", "old"}}}});
  ASSERT_TRUE(WaitUntil([&] { return agent_.Status().inbox().ready() == 4; }));
  const api::ReceiveReply reply = agent_.Connect().Receive(queue_, 10, 0s).value();
  std::vector<std::string> ids;
  for (const api::Delivery& delivery : reply.deliveries()) ids.push_back(delivery.message_id());
  EXPECT_THAT(ids, ElementsAre("OLD", "of another", "from another", "next"));
  EXPECT_EQ(agent_.Status().inbox().subscriptions(0).duplicates(), 3);
}

TEST_F(ImportTest, MessagesInTheInboxAndAwaitedOnesAreLeftAlone) {
  Deliver({{"here"}, {"held", "", {{"message_previous_id", "awaited"}}}});
  ASSERT_TRUE(WaitUntil([&] { return agent_.Status().inbox().held() == 1; }));
  const std::string rows = kNames + "here\tp\tapp\t\nawaited\tp\tapp\t\nnew\tp\tapp\t\n";
  EXPECT_THAT(Import(rows).err, HasSubstr("cannot open the store"));
  ASSERT_EQ(agent_.Stop(), 0);

  EXPECT_THAT(Import(rows).out, HasSubstr("holds or awaits them: 2"));
  EXPECT_THAT(Consumed(), ElementsAre("app/p/new"));
}

TEST_F(ImportTest, ARecordCountsAgainstTheCapAsTheAgentsOwnDo) {
  Deliver({{"one"}});
  Client app = agent_.Connect();
  const api::ReceiveReply reply = app.Receive(queue_, 1, 30s).value();
  ASSERT_THAT(reply.deliveries(), SizeIs(1));
  ASSERT_TRUE(app.Commit(Transaction().Ack(reply.deliveries(0))).ok());
  ASSERT_EQ(agent_.Stop(), 0);
  const uint64_t own = ListedBytes();

  EXPECT_THAT(Import(kNames + "one\tp\tapp\t\ntwo\tp\tapp\t\ntwo\tp\tapp\t\n").out,
              HasSubstr("Imported: 1\nKnown already: 2\n"));
  // The later stamp may take a byte more.
  EXPECT_THAT(ListedBytes(), ::testing::AnyOf(2 * own, 2 * own + 1, 2 * own + 2));
}

TEST_F(ImportTest, RecordsExpire) {
  ASSERT_EQ(Import(ManyRows(1500)).status, 0);
  EXPECT_THAT(Consumed(), SizeIs(1500));
  agent_.flags() = {"--consume_retention=1s"};
  agent_.Start();
  EXPECT_TRUE(WaitUntil([&] { return Consumed().empty(); }));
  EXPECT_EQ(ListedBytes(), 0);
}

TEST_F(ImportTest, ItNamesTheCapThatKeepsAllAndASmallerOneLosesTheOldest) {
  const std::string rows = ManyRows(20'000);
  const Outcome refused = Import(rows, {"--max_store_size=16MiB"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(Consumed(), IsEmpty());
  const size_t at = refused.err.find("--max_store_size=");
  const std::string cap = refused.err.substr(at, refused.err.find(' ', at) - at);
  ASSERT_EQ(Import(rows, {cap}).status, 0) << cap;

  agent_.flags() = {cap};
  agent_.Start();
  ASSERT_TRUE(agent_.Connect().Commit(Transaction().Put("a", "turn")).ok());
  ASSERT_EQ(agent_.Stop(), 0);
  EXPECT_THAT(Consumed(), SizeIs(20'000));

  agent_.flags() = {"--max_store_size=16MiB"};
  agent_.Start();
  ASSERT_TRUE(WaitUntil([&] { return ListedBytes() <= 16 * kMiB / 10; }));
  EXPECT_THAT(Consumed(), AllOf(Contains("app/p/20000"), Contains("app/p/19999"),
                                Not(Contains("app/p/1")), Not(Contains("app/p/999"))));
}

TEST_F(ImportTest, AFileAsAnEditorSavesItReadsLikeACleanOne) {
  const TempDir dir;
  WriteFile(dir / "rows",
            "\xef\xbb\xbf\r\nPRODUCE_APPLICATION\tconsume_application\tmessage_id\r\n"
            "\tapp\ta \r\n\r\n  \r\np\tapp\tb");
  const Outcome outcome = Import("", {dir / "rows"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(Consumed(), ElementsAre("app//a ", "app/p/b"));
}

TEST_F(ImportTest, RowsOfOtherQueuesArePassedOverAndAConsumerCanBeRenamed) {
  const Outcome outcome = Import(
      "queue\t" + kNames + queue_ + "\ta\tp\tjava\t\nelse\tb\tp\tjava\t\n", {"--application=app"});
  EXPECT_THAT(outcome.out, HasSubstr("Rows of other queues: 1"));
  EXPECT_THAT(Consumed(), ElementsAre("app/p/a"));
  EXPECT_THAT(Import(kNames + "c\tp\tjava\t\nd\tp\tbilling\t\n", {"--application=app"}).err,
              HasSubstr("rows are of billing and java"));
}

TEST_F(ImportTest, ItCanMakeTheStore) {
  std::filesystem::remove_all(agent_.data_dir());
  EXPECT_THAT(Import(ManyRows(2)).out, HasSubstr("Made a new store"));
  EXPECT_EQ(agent_.Dump({"verify"}).status, 0);
  agent_.Start();
  EXPECT_TRUE(agent_.Connect().Commit(Transaction().Send("x", "k", "")).ok());
  EXPECT_THAT(Consumed(), SizeIs(2));
}

TEST_F(ImportTest, BadInputNamesItsLineAndImportsNothing) {
  const std::string good = ManyRows(1);
  for (const auto& [input, error] : std::vector<std::pair<std::string, std::string>>{
           {"", "it is empty"},
           {kNames, "no row follows"},
           {"1\tp\tapp\n", "line 1: there is no column message_id"},
           {"message_id\t" + kNames, "2 columns named message_id"},
           {good + "2\tp\n", "line 3: expected 4 fields"},
           {good + "\tp\tapp\t\n", "line 3: message_id is empty"},
           {good + "a\\b\tp\tapp\t\n", "without --raw"},
           {good + "2\tp\tapp\t\x1b[2J\n", "create_time is \"\\x1b[2J\""},
           {good + "2\tp\ta\\0b\t\n", "cannot name an application"},
           {good + std::string(1025, 'i') + "\tp\tapp\t\n", "over 1024 bytes"},
           {"queue\t" + kNames + "else\t1\tp\tapp\t\n", "every row names a queue other"}}) {
    const Outcome outcome = Import(input);
    EXPECT_EQ(outcome.status, 1) << error;
    EXPECT_THAT(outcome.err, HasSubstr(error));
  }
  EXPECT_THAT(Import("", {agent_.data_dir() + "/absent"}).err, HasSubstr("No such file"));
  EXPECT_THAT(Consumed(), IsEmpty());
}

}  // namespace
}  // namespace rr::testing
