#include <filesystem>

#include "absl/strings/str_replace.h"
#include "tests/support/agent_process.h"
#include "tests/support/matchers.h"
#include "tests/support/wait.h"

namespace rr::testing {
namespace {

using ::testing::ContainsRegex;

class ToolsTest : public ::testing::Test {
 protected:
  std::string CommitSample() {
    return agent_.Connect("bank-a")
        .Commit(
            Transaction().Put("note\x1b[2J", "a\nb\xff").Send("bank", "transfer", "50", "alice"))
        .value()
        .message_ids(0);
  }
  Outcome Tool(const std::string& name, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(),
                     {"env", "RR_SOCKET=" + agent_.socket(), BuiltProgram(name)});
    return RunProgram(arguments);
  }

  // Flips a bit of `text` in a file of this kind, and returns the file's name.
  std::string Spoil(const std::string& kind, const std::string& text) {
    for (const auto& file : std::filesystem::directory_iterator(agent_.data_dir())) {
      std::string name = file.path().filename();
      std::string contents = ReadFile(file);
      const size_t at = contents.find(text);
      if (name.find(kind) == std::string::npos || at == std::string::npos) continue;
      contents[at] ^= 1;
      WriteFile(file, contents);
      return name;
    }
    return "no such file";
  }

  AgentProcess agent_;
};

TEST_F(ToolsTest, DumpShowsALiveStoreAndAStoppedOneAlike) {
  const std::string id = CommitSample();
  for (const bool live : {true, false}) {
    if (!live) agent_.Stop();
    EXPECT_THAT(agent_.Dump({"summary"}).out, ContainsRegex("Outbox +1 pending"));
    EXPECT_THAT(agent_.Dump({"outbox"}).out,
                ContainsRegex(id + " +bank-a +pending +bank +transfer"));
    EXPECT_THAT(agent_.Dump({"outbox", "--json"}).out, HasSubstr(R"("body":{"text":"50"})"));
    EXPECT_THAT(agent_.Dump({"sequences"}).out, ContainsRegex("bank-a +alice +1 +" + id));
    EXPECT_THAT(agent_.Dump({"state"}).out,
                AllOf(HasSubstr("note\\x1b[2J"), HasSubstr("a\\x0ab\\xff")));
    EXPECT_EQ(
        agent_.Dump({"state", "--json"}).out,
        R"({"application":"bank-a","key":"note\u001b[2J","version":"1","value":{"bytes":"YQpi/w=="}})"
        "\n");
    EXPECT_EQ(agent_.Dump({"verify"}).out, "sound: 5 records, 0 faults\n");
  }
}

TEST_F(ToolsTest, DumpSeesOneConsistentMomentOfABusyStore) {
  // Small batches overwrite the log's zeros while it is read, and large ones change the tables.
  for (const char* in_flight : {"--in_flight=1", "--in_flight=64"}) {
    Process load({BuiltProgram("rr-bench"), "commit", "--socket=" + agent_.socket(), "--clients=1",
                  in_flight, "--size=4096", "--groups=10", "--duration=2s"});
    while (!load.Wait(0s)) {
      const Outcome verdict = agent_.Dump({"verify"});
      EXPECT_EQ(verdict.status, 0) << verdict.out << verdict.err;
    }
    EXPECT_EQ(load.Wait(0s), 0) << load.err();
  }
}

TEST_F(ToolsTest, VerifyExitsWithOneAndNamesADamagedTable) {
  CommitSample();
  agent_.Start();
  agent_.Stop();
  const std::string table = Spoil(".sst", "transfer");
  const Outcome verdict = agent_.Dump({"verify"});
  EXPECT_EQ(verdict.status, 1);
  EXPECT_THAT(verdict.out, AllOf(HasSubstr("checksum mismatch"), HasSubstr(table)));
  EXPECT_EQ(agent_.Dump({"outbox"}).status, 1);
}

TEST_F(ToolsTest, VerifyNamesADamagedLogAndSalvageSavesTheRest) {
  CommitSample();
  const std::string second = CommitSample();
  agent_.Crash();
  const std::string log = Spoil(".log", "transfer");
  const Outcome verdict = agent_.Dump({"verify"});
  EXPECT_EQ(verdict.status, 1);
  EXPECT_THAT(verdict.out, AllOf(HasSubstr(log), HasSubstr("damaged: 0 records, 1 faults")));

  const TempDir dir;
  const Outcome salvage = agent_.Dump({"salvage", dir / "new"});
  EXPECT_EQ(salvage.status, 0) << salvage.err;
  EXPECT_THAT(salvage.out, AllOf(HasSubstr(log), HasSubstr("1 of 2 outbox messages are missing")));
  EXPECT_THAT(agent_.Dump({"salvage", dir / "new"}).err, HasSubstr("File exists"));
  EXPECT_EQ(agent_.Dump({"verify"}).status, 1);
  agent_.set_data_dir(dir / "new");
  EXPECT_EQ(agent_.Dump({"verify"}).status, 0);
  EXPECT_THAT(agent_.Dump({"outbox"}).out, HasSubstr(second));
}

TEST_F(ToolsTest, VerifyAndSalvageNameADamagedManifest) {
  agent_.Stop();
  const std::string manifest = Spoil("MANIFEST", "outbox");
  const TempDir dir;
  for (const Outcome& outcome : {agent_.Dump({"verify"}), agent_.Dump({"salvage", dir / "new"})}) {
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out + outcome.err,
                HasSubstr(manifest + ", the list of the store's tables"));
  }
}

TEST_F(ToolsTest, StatusIsForPeopleAndForScripts) {
  CommitSample();
  EXPECT_THAT(Tool("rr-ctl", {"status"}).out,
              AllOf(HasSubstr("no broker"), HasSubstr("1 pending")));
  EXPECT_THAT(Tool("rr-ctl", {"status", "--json"}).out,
              AllOf(HasSubstr(R"({"link":{"state":"NO_BROKER")"),
                    HasSubstr(R"("outbox":{"pending":"1","failed":"0")")));
  agent_.Stop();
  const Outcome outcome = Tool("rr-ctl", {"status"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("no agent at"));
}

TEST_F(ToolsTest, BenchCountsTheCommitsThatWereMade) {
  const std::string json =
      Tool("rr-bench", {"commit", "--clients=3", "--in_flight=4", "--duration=100ms", "--json"})
          .out;
  EXPECT_THAT(json,
              AllOf(HasSubstr(fmt::format("\"commits\":{},", agent_.Status().outbox().pending())),
                    HasSubstr("\"commits_per_second\":")));
}

TEST_F(ToolsTest, WrongUsageExitsWithTwoAndSaysWhatWasExpected) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{}, "--data_dir is required"},
      {{"--data_dir=d", "--hartbeat=5s"}, "no flag --hartbeat"},
      {{"--data_dir=d", "--heartbeat=30"}, "with a unit"},
      {{"--data_dir=d", "--heartbeat", "0s"}, "expected 1s to 1h"},
      {{"--data_dir=d", "--max_attempts=-1"}, "whole number"},
      {{"--data_dir=d", "--broker=localhost"}, "expected amqp://"},
      {{"--flagfile=/nonexistent"}, "cannot read the flag file"},
  };
  for (const auto& [arguments, message] : cases) {
    const Outcome outcome = Tool("rr-agent", arguments);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  for (const char* name : {"rr-agent", "rr-bench", "rr-ctl", "rr-dump"}) {
    EXPECT_EQ(Tool(name, {"frobnicate"}).status, 2);
    EXPECT_THAT(Tool(name, {"--help"}).out,
                AllOf(HasSubstr("--flagfile"), Not(HasSubstr("logtostderr"))));
    EXPECT_THAT(Tool(name, {"--version"}).out, ContainsRegex("^rr-.* [0-9]"));
  }
}

TEST_F(ToolsTest, AFlagFileSavedOnWindowsWorksAndAMistakeInOneIsLocated) {
  const TempDir dir;
  WriteFile(dir / "flags",
            "\xef\xbb\xbf# mine\r\n\r\n  --data_dir=" + agent_.data_dir() + " \r\n--json");
  EXPECT_THAT(Tool("rr-dump", {"--flagfile=" + dir / "flags", "summary"}).out,
              HasSubstr("\"format\":1"));
  WriteFile(dir / "flags", "--json\ndata_dir=x\n");
  EXPECT_THAT(Tool("rr-dump", {"--flagfile=" + dir / "flags", "summary"}).err,
              HasSubstr("line 2: expected --name=value"));
}

TEST_F(ToolsTest, TheReadmesOneLinerCommitsAMessage) {
  const std::string readme = ReadFile(SourceFile("README.md"));
  const size_t start = readme.find("printf '%s");
  const std::string command =
      absl::StrReplaceAll(readme.substr(start, readme.find("\n```", start) - start),
                          {{"/tmp/rr.sock", agent_.socket()}});
  EXPECT_THAT(RunProgram({"sh", "-c", command}).out, HasSubstr("message_ids"));
  EXPECT_EQ(agent_.Status().outbox().pending(), 1);
}

}  // namespace
}  // namespace rr::testing
