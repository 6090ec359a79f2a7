// What the tables hold after one load.
#include <google/protobuf/text_format.h>

#include <numeric>

#include "base/units.h"
#include "tests/sql/export_fixture.h"

namespace rr::testing {
namespace {

using namespace std::string_literals;
using storage::ConsumeRecord;
using storage::InboxEntry;
using ::testing::UnorderedElementsAre;

const std::string kTime = "2023-11-14 22:13:20";
const std::string kAwkward = "it's \"\\\" \0\r\n\t\x1a\x1b[2J '); -- 转账 🐇 "s;

std::string AllBytes() {
  std::string bytes(256, 0);
  std::iota(bytes.begin(), bytes.end(), 0);
  return bytes;
}

template <class Record>
Record FromText(const std::string& text) {
  Record record;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &record));
  return record;
}

using ExportTest = ExportFixture;

TEST_F(ExportTest, ProducerHasEveryFieldOfTheOutbox) {
  auto plain = SampleStore::Message(1, AllBytes());
  plain.set_application("o'brien 🐇");
  plain.set_exchange("");
  plain.set_routing_key(kAwkward);
  plain.set_max_attempts(70'000);
  plain.set_wall_time(0);
  auto grouped = SampleStore::Message(2, kAwkward);
  store_.Chain(2, grouped, "g");
  store_.Send(1, plain);
  store_.Send(2, grouped);
  store_.Hold(1, 70'000, "no \xff way", /*failed=*/true);
  db_.Load({"schema"});
  db_.Load(store_.Export({"--virtual_host=v", "--max_attempts=3"}));

  EXPECT_EQ(
      db_.Select(
          {"id", "type", "application", "host", "port", "virtual_host", "exchange", "routing_key",
           "message_id", "message", "send_status", "retry_times", "max_retry_times",
           "next_retry_time", "create_time", "update_time", "gateway_id", "error"},
          "producer ORDER BY id"),
      (Rows{{"10000000000001", "0", "o'brien 🐇", "NULL", "NULL", "v", "", kAwkward, "m-1",
             plain.SerializeAsString(), "2", "70000", "70000", "NULL", "1970-01-01 00:00:00",
             "1970-01-01 00:00:00", "1", "no \\xff way"},
            {"10000000000002", "1", "app", "NULL", "NULL", "v", "x", "k", "m-2",
             grouped.SerializeAsString(), "1", "0", "3", "NULL", kTime, kTime, "1", "NULL"}}));
}

TEST_F(ExportTest, SequenceHasUnconfirmedMessagesAndTheNewestOfEachGroup) {
  for (uint64_t serial = 1; serial <= 4; ++serial) {
    auto message = SampleStore::Message(serial, "");
    store_.Chain(serial, message, serial <= 2 ? "sent 🐇" : "waiting");
    if (serial > 2) store_.Send(serial, message);
  }
  Send(5);
  db_.Load({"schema"});
  db_.Load(store_.Export());

  EXPECT_EQ(db_.Select({"id", "application", "group_name", "message_id", "create_time",
                        "update_time", "gateway_id"},
                       "producer_sequence ORDER BY id"),
            (Rows{{"10000000000002", "app", "sent 🐇", "m-2", kTime, kTime, "1"},
                  {"10000000000003", "app", "waiting", "m-3", kTime, kTime, "1"},
                  {"10000000000004", "app", "waiting", "m-4", kTime, kTime, "1"}}));
  EXPECT_EQ(db_.Count("producer JOIN producer_sequence USING (id, message_id)"), 2);
}

TEST_F(ExportTest, ConsumeRecordsThatDifferInAnyByteStayApart) {
  const std::string longest = AllBytes() + std::string(768, 'x');
  Rows expected;
  for (const storage::ConsumeName& name :
       std::vector<storage::ConsumeName>{{"app", "q", "p", "abc"},
                                         {"app", "q", "p", "ABC"},
                                         {"app", "q", "p", "abc "},
                                         {"app", "q2", "p", "abc"},
                                         {"App", "q", "p", "abc"},
                                         {"app ", "q", "p", "abc"},
                                         {"app", "q", "", kAwkward},
                                         {"app", "q", longest, longest}}) {
    store_.Consume(name);
    expected.push_back({std::string(name.application), std::string(name.queue),
                        std::string(name.producer), std::string(name.id), "0", kTime, kTime, "1"});
  }
  store_.Consume({"app", "q", "p", "skipped"}, 4'102'444'800, ConsumeRecord::SKIPPED);
  expected.push_back(
      {"app", "q", "p", "skipped", "1", "2100-01-01 00:00:00", "2100-01-01 00:00:00", "1"});
  store_.Consume({"app", "q", "p", "unfinished"}, 0, ConsumeRecord::IN_INBOX);
  store_.Consume({"app", "q", "p", "awaited"}, 0, ConsumeRecord::EXPECTED);
  db_.Load({"schema"});
  db_.Load(store_.Export());

  EXPECT_THAT(db_.Select({"consume_application", "queue", "produce_application", "message_id",
                          "skipped", "create_time", "update_time", "gateway_id"},
                         "consume_record"),
              ::testing::UnorderedElementsAreArray(expected));
}

TEST_F(ExportTest, FailedIncomingMessagesKeepTheirHeadersBodyAndError) {
  const auto envelope = FromText<storage::InboxRecord>(R"(
      wall_time: 1700000000 exchange: "x" properties { content_type: "a/b" headers {
        entries { name: "text" value { text: "\"🐇\"\n" } }
        entries { name: "latin" value { text: "\xe9" } }
        entries { name: "list" value { array {
          items { integer: -1 } items { real: 1.5 } items { boolean: true } items {}
          items { binary: "a" } items { timestamp: 9 } items { decimal { digits: 125 scale: 2 } }
          items { table { entries { name: "n" value { integer: 2 } } } } } } } } })");
  storage::InboxRecord message = envelope;
  message.set_body(AllBytes());
  auto entry = FromText<InboxEntry>(
      R"(state: FAILED id: "i\xff" producer: "p" attempts: 5 failed_wall_time: 1700000060)");
  entry.set_error(kAwkward);
  store_.Receive(7, message, entry);
  store_.Receive(8, {}, FromText<InboxEntry>("state: FAILED"));
  store_.Receive(9, message, FromText<InboxEntry>("state: DELAYED attempts: 1"));
  db_.Load({"schema"});
  db_.Load(store_.Export());

  const std::string headers =
      R"({"latin":{"bytes":"6Q=="},"list":[-1,1.5,true,null,{"bytes":"YQ=="},{"timestamp":9},)"
      R"({"digits":125,"scale":2},{"n":2}],"text":"\"🐇\"\n"})";
  const std::string epoch = "1970-01-01 00:00:00";
  EXPECT_EQ(db_.Select({"id", "queue", "application", "message_id", "headers", "body",
                        "error_stack", "create_time", "update_time", "produce_application",
                        "attempts", "envelope", "JSON_UNQUOTE(JSON_EXTRACT(headers, '$.text'))"},
                       "consume_fail_record ORDER BY id"),
            (Rows{{"10000000000007", "q", "app", "i\xff", headers, AllBytes(), kAwkward, kTime,
                   "2023-11-14 22:14:20", "p", "5", envelope.SerializeAsString(), "\"🐇\"\n"},
                  {"10000000000008", "q", "app", "#8", "{}", "", "", epoch, epoch, "", "0", "",
                   "NULL"}}));
}

TEST_F(ExportTest, TextStaysTextUnderAnySqlMode) {
  store_.Put({"app", kAwkward}, AllBytes(), 1);
  store_.Put({"app", "a\\'b"}, "", 2);
  store_.Put({"App", "it's"}, "\"; -- #", UINT64_MAX);
  const std::string sql = RunSql({"schema"}).out + RunSql(store_.Export()).out;
  EXPECT_TRUE(std::ranges::all_of(sql, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));

  for (const std::string mode :
       {"", "NO_BACKSLASH_ESCAPES,ANSI_QUOTES", "TRADITIONAL", "ANSI", "EMPTY_STRING_IS_NULL"}) {
    const Database db;
    // Only MariaDB has the last one.
    if (mode.starts_with("EMPTY") && db.Count("DUAL WHERE VERSION() LIKE '%Maria%'") == 0) continue;
    std::string script = "SET NAMES gbk, sql_mode = '" + mode + "'; SET @mode = @@sql_mode;\n";
    script += sql + "SELECT @mode = @@sql_mode AS kept, @@time_zone AS zone";
    EXPECT_EQ(db.Run(script), "kept\tzone\n1\t+08:00\n");
    EXPECT_THAT(
        db.Select({"application", "state_key", "state_value", "version"}, "app_state"),
        UnorderedElementsAre(Row{"app", kAwkward, AllBytes(), "1"}, Row{"app", "a\\'b", "", "2"},
                             Row{"App", "it's", "\"; -- #", "18446744073709551615"}))
        << mode;
  }
}

TEST_F(ExportTest, TheLargestBodiesLoadUnderDefaultPacketLimits) {
  // Its length does not divide a piece's, so pieces out of order would show.
  const std::string unit = "\0\xff'\\abc"s;
  std::string body;
  while (body.size() < 16 * kMiB) body += unit;
  body.resize(16 * kMiB);
  storage::InboxRecord incoming;
  incoming.set_body(body);
  store_.Receive(1, incoming, FromText<InboxEntry>("state: FAILED"));
  Send(1, "before");
  const auto outgoing = SampleStore::Message(2, body.substr(0, 8 * kMiB));
  store_.Send(2, outgoing);
  Send(3, "after");
  db_.Load({"schema"});
  db_.Load(store_.Export());

  const auto read_back = [&](const std::string& column, const std::string& from) {
    std::string bytes;
    for (size_t at = 1; at <= body.size(); at += 4 * kMiB) {
      const std::string range = std::to_string(at) + ", " + std::to_string(4 * kMiB);
      bytes +=
          db_.Select({std::string("SUBSTRING(").append(column + ", ").append(range + ")")}, from)
              .at(0)[0];
    }
    return bytes;
  };
  EXPECT_TRUE(read_back("body", "consume_fail_record") == body);
  EXPECT_TRUE(read_back("message", "producer WHERE message_id = 'm-2'") ==
              outgoing.SerializeAsString());
  EXPECT_EQ(db_.Count("producer"), 3);
}

TEST_F(ExportTest, TheTaskLayoutHasItsOwnCodes) {
  Send(1, AllBytes());
  Send(2, kAwkward);
  store_.Hold(2, 5, "refused", /*failed=*/true);
  db_.Load({"schema", "--layout=task"});
  db_.Load(store_.Export({"--layout=task"}));

  EXPECT_EQ(
      db_.Select({"id", "task_type", "mq_exchange", "mq_routingkey", "request_body", "version",
                  "status", "errormsg", "try_count", "overtime", "createTime", "update_time"},
                 "task ORDER BY id"),
      (Rows{{"m-1", "app", "x", "k", AllBytes(), "0", "0", "NULL", "0", kTime, kTime, kTime},
            {"m-2", "app", "x", "k", kAwkward, "0", "2", "refused", "5", kTime, kTime, kTime}}));
  EXPECT_THAT(db_.Run("SHOW TABLES"), Not(HasSubstr("producer")));
}

TEST_F(ExportTest, TablesCanBeRenamedOrLeftOut) {
  Send(1);
  std::vector<std::string> flags = {"--producer_table=out`; 箱",
                                    "--sequence_table=",
                                    "--consume_table=c",
                                    "--fail_table=f",
                                    "--state_table=",
                                    "--gateway_table=g"};
  const std::vector<std::string> exporting = store_.Export(flags);
  flags.emplace_back("schema");
  db_.Load(flags);
  db_.Load(exporting);

  EXPECT_THAT(
      db_.Select({"table_name"}, "information_schema.tables WHERE table_schema = DATABASE()"),
      UnorderedElementsAre(Row{"out`; 箱"}, Row{"c"}, Row{"f"}, Row{"g"}));
  EXPECT_EQ(db_.Count("`out``; 箱`"), 1);
  for (const char* flag : {"--state_table=producer", "--state_table=a\\q", "--state_table=a\nb",
                           "--gateway_table=", "--layout=tasks"}) {
    EXPECT_EQ(RunSql({"schema", flag}).status, 2) << flag;
  }
}

TEST_F(ExportTest, OrdinaryRowsLoadIntoTheJavaLibrarysTables) {
  auto message = SampleStore::Message(1, "转账");
  message.set_wall_time(0);
  store_.Chain(1, message, "组");
  store_.Send(1, message);
  store_.Consume({"app", "q1", "发", "twice"});
  store_.Consume({"app", "q2", "发", "twice"});
  store_.Consume({"app", "q1", "发", "second"}, 0, ConsumeRecord::IN_INBOX);
  store_.Consume({"app", "q2", "发", "second"});
  store_.Consume({"other", "q3", "发", "twice"});
  MakeOriginalTables();
  db_.Load(store_.Export({"--original_columns"}));

  EXPECT_EQ(
      db_.Select({"p.message", "group_name", "p.create_time", "p.update_time"},
                 "producer p JOIN producer_sequence USING (id)"),
      (Rows{{message.SerializeAsString(), "组", "1970-01-01 00:00:00", "1970-01-01 00:00:01"}}));
  EXPECT_EQ(db_.Select({"consume_application", "produce_application", "message_id", "update_time"},
                       "consume_record ORDER BY id"),
            (Rows{{"app", "发", "twice", kTime},
                  {"app", "发", "second", kTime},
                  {"other", "发", "twice", kTime}}));
}

TEST_F(ExportTest, AValueThatDoesNotFitFailsTheLoadAndIsNeverCut) {
  MakeOriginalTables();
  const auto refusal = [&](const std::vector<std::string>& ids, const std::string& body) {
    SampleStore store;
    store.Send(1, SampleStore::Message(1, body));
    for (const std::string& id : ids) store.Consume({"app", "q", "p", id});
    return Refusal(store.Export({"--original_columns"}));
  };
  EXPECT_THAT(refusal({}, std::string(65'536, 'b')), HasSubstr("too long for column 'message'"));
  EXPECT_THAT(refusal({std::string(51, 'i')}, ""), HasSubstr("too long for column 'message_id'"));
  EXPECT_THAT(refusal({std::string(50, 'i') + " "}, ""),
              ::testing::AnyOf(HasSubstr("does not fit"), HasSubstr("too long")));
  EXPECT_THAT(refusal({"abc", "ABC"}, ""), HasSubstr("Duplicate entry"));
  EXPECT_EQ(db_.Count("producer"), 0);
}

}  // namespace
}  // namespace rr::testing
