// What a load does to the rows that are already there.
#include <filesystem>
#include <list>

#include "tests/sql/export_fixture.h"
#include "tests/system/broker_test.h"

namespace rr::testing {
namespace {

class ReloadTest : public ExportFixture {
 protected:
  // A row in each table.
  static void Fill(SampleStore& store) {
    auto message = SampleStore::Message(1, "body");
    store.Chain(1, message, "g");
    store.Send(1, message);
    store.Consume({"app", "q", "p", "id"});
    storage::InboxEntry entry;
    entry.set_state(storage::InboxEntry::FAILED);
    store.Receive(1, {}, entry);
    store.Put({"app", "key"}, "value", 1);
  }

  void ExpectGateways(const Rows& names, const std::string& layout = "producer") {
    for (const std::string& table :
         {layout, layout == "task" ? layout : "producer_sequence", std::string("consume_record"),
          std::string("consume_fail_record"), std::string("app_state")}) {
      EXPECT_EQ(
          db_.Select({"name"}, table + " JOIN rr_gateway g ON g.id = gateway_id ORDER BY name"),
          names)
          << table;
    }
  }
};

TEST_F(ReloadTest, ANewerExportOfALiveAgentReplacesTheOlder) {
  AgentProcess agent;
  const std::vector<std::string> exporting = {"export", "--data_dir=" + agent.data_dir()};
  const std::string queue = UniqueName();
  Transaction commit;
  commit.Send("", queue, "1", "g").Send("", queue, "2", "g").Put("a", "1").Put("b", "1");
  const api::CommitReply sent = agent.Connect().Commit(commit).value();
  db_.Load({"schema"});
  db_.Load(exporting);
  EXPECT_EQ(db_.Count("producer JOIN producer_sequence USING (id)"), 2);

  PlainAmqp(SharedBroker().port()).DeclareQueue(queue);
  ASSERT_EQ(agent.Stop(), 0);
  agent.flags() = {"--broker=" + BrokerUrlFor(SharedBroker().port())};
  agent.Start();
  ASSERT_TRUE(agent.WaitForEmptyOutbox());
  api::Message doomed;
  doomed.set_exchange("absent");
  doomed.set_max_attempts(1);
  const api::CommitReply failed =
      agent.Connect().Commit(Transaction().Send(doomed).Delete("a").Add("b", 4)).value();
  ASSERT_TRUE(WaitUntil([&] { return agent.Status().outbox().failed() == 1; }));
  db_.Load({"schema"});
  db_.Load(exporting);
  ASSERT_EQ(agent.Stop(), 0);
  db_.Load(exporting);

  EXPECT_EQ(
      db_.Select({"message_id", "send_status", "retry_times", "error LIKE '%absent%'"}, "producer"),
      (Rows{{failed.message_ids(0), "2", "1", "1"}}));
  EXPECT_EQ(db_.Select({"message_id"}, "producer_sequence"), Rows{{sent.message_ids(1)}});
  EXPECT_EQ(db_.Select({"state_key", "state_value"}, "app_state"), (Rows{Row{"b", "5"}}));
}

TEST_F(ReloadTest, ClonesWithEqualRowsShareADatabase) {
  Fill(store_);
  SampleStore empty;
  for (const std::string layout : {"producer", "task"}) {
    const std::string flag = "--layout=" + layout;
    db_.Load({"schema", flag});
    for (const std::string name : {"a", "A", "a ", "a"}) {
      db_.Load(store_.Export({flag, "--gateway=" + name}));
    }
    ExpectGateways({{"A"}, {"a"}, {"a "}}, layout);
    db_.Load(empty.Export({flag, "--gateway=A"}));
    ExpectGateways({{"a"}, {"a "}}, layout);
  }
}

TEST_F(ReloadTest, GatewaysCanLoadAtOnce) {
  for (int i = 1; i <= 2000; ++i) store_.Consume({"app", "q", "p", std::to_string(i)});
  db_.Load({"schema"});
  std::vector<std::string> exports;
  exports.reserve(4);
  for (const std::string name : {"a", "b", "c", "d"}) {
    exports.push_back(RunSql(store_.Export({"--gateway=" + name})).out);
  }
  std::list<Process> loads;
  for (const std::string& sql : exports) loads.emplace_back(db_.ClientCommand(), sql + sql);
  for (Process& load : loads) EXPECT_EQ(load.Wait(60s), 0) << load.err().substr(0, 200);
  EXPECT_EQ(db_.Count("consume_record"), 8000);
}

TEST_F(ReloadTest, ADefaultNameNeverReplacesAnotherStoresRows) {
  Fill(store_);
  db_.Load({"schema"});
  db_.Load(store_.Export());
  const Rows name = db_.Select({"name"}, "rr_gateway");
  SampleStore neighbour;
  db_.Load(neighbour.Export());
  ExpectGateways(name);

  // Another store with the same host name and path, as a clone has.
  const std::string dir = name.at(0)[0].substr(name[0][0].find(':') + 1);
  const TempDir aside;
  ASSERT_TRUE(storage::Store::Open(aside / "clone").ok());
  std::filesystem::rename(dir, aside / "original");
  std::filesystem::rename(aside / "clone", dir);
  EXPECT_THAT(Refusal({"export", "--data_dir=" + dir}), HasSubstr("--gateway=NAME"));
  ExpectGateways(name);

  db_.Load({"export", "--data_dir=" + dir, "--gateway=" + name[0][0]});
  ExpectGateways({});
}

TEST_F(ReloadTest, AnExportThatIsCutShortChangesNothing) {
  Fill(store_);
  db_.Load({"schema"});
  db_.Load(store_.Export({"--gateway=a"}));
  const std::string sql = RunSql(SampleStore().Export({"--gateway=a"})).out;
  db_.Run(sql.substr(0, sql.rfind("COMMIT")));
  ExpectGateways({{"a"}});
}

TEST_F(ReloadTest, ADamagedStoreFailsBothTheExportAndItsLoad) {
  Fill(store_);
  db_.Load({"schema"});
  db_.Load(store_.Export({"--gateway=a"}));
  store_.Confirm(1);
  // Field 2 is text here, and a list of numbers in a ConsumeRecord.
  storage::StateRecord garbage;
  garbage.set_value("\xff");
  const auto key = storage::ConsumeKey({"app", "q", "p", "bad"});
  store_.batch().Put(storage::Key<storage::StateRecord>{key.family, key.bytes}, garbage);

  const Outcome outcome = RunSql(store_.Export({"--gateway=a"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("is not a rr.storage.ConsumeRecord"));
  EXPECT_THAT(Refusal(store_.Export({"--gateway=a"})), HasSubstr("could not be read"));
  ExpectGateways({{"a"}});
}

TEST_F(ReloadTest, OriginalTablesKeepTheRowsOfOtherGatewaysAndWriters) {
  MakeOriginalTables();
  Fill(store_);
  SampleStore other;
  other.Send(2, SampleStore::Message(2, "转账"));
  other.Consume({"app", "q", "p", "other"});
  const auto load = [&](SampleStore& store, const std::string& name) {
    for (const char* layout : {"--layout=producer", "--layout=task"}) {
      db_.Load(store.Export({"--original_columns", "--gateway=" + name, layout}));
    }
  };
  load(other, "other");
  load(store_, "mine");
  db_.Run(R"(
      INSERT INTO consume_record (message_id, produce_application, consume_application)
        VALUES ('java', 'p', 'app');
      INSERT INTO task VALUES ('java', '', '', '', 'own', 2, 0, NULL, 0, NOW(), NOW(), NOW()))");
  EXPECT_EQ(db_.Count("task"), 3);
  SampleStore empty;
  load(empty, "mine");

  EXPECT_EQ(db_.Select({"message_id"}, "producer"), Rows{{"m-2"}});
  EXPECT_EQ(db_.Select({"message_id"}, "consume_record ORDER BY id"), (Rows{{"other"}, {"java"}}));
  EXPECT_EQ(db_.Select({"id", "request_body"}, "task ORDER BY id"),
            (Rows{Row{"java", "own"}, Row{"m-2", "转账"}}));
}

}  // namespace
}  // namespace rr::testing
