#include <unistd.h>

#include <filesystem>

#include "tests/support/agent_process.h"
#include "tests/support/core_harness.h"
#include "tests/support/loopback.h"
#include "tests/support/matchers.h"
#include "tests/support/wait.h"

namespace rr::testing {
namespace {

namespace fs = std::filesystem;

// Becoming another user takes root, or sudo.
std::string ExchangeAs(int uid, gid_t gid, const std::string& socket, const std::string& lines) {
  std::vector<std::string> command = {"setpriv",
                                      "--reuid=" + std::to_string(uid),
                                      "--regid=" + std::to_string(gid),
                                      "--clear-groups",
                                      "socat",
                                      "-t30",
                                      "-",
                                      "UNIX-CONNECT:" + socket};
  if (geteuid() != 0) command.insert(command.begin(), {"sudo", "--non-interactive"});
  const Outcome outcome = RunProgram(command, lines);
  return outcome.out + outcome.err;
}

class AccessTest : public ::testing::Test {
 protected:
  void SetUp() override {
    WriteFile(dir_ / "policy",
              "\xef\xbb\xbf# The meter\r\napplication {\r\n  name: \"meter\" user: \"40001\"\r\n"
              "  exchange: \"readings\" queue: \"meter.*\"\r\n}\r\n");
    agent_.flags() = {"--policy_file=" + dir_ / "policy"};
    agent_.Start();
    fs::permissions(fs::path(agent_.socket()).parent_path(), fs::perms{0711});
  }

  std::string As(int uid, const std::string& request) {
    return ExchangeAs(uid, getegid(), agent_.socket(),
                      "{\"hello\":{\"application\":\"meter\"}}\n" + request);
  }

  TempDir dir_;
  AgentProcess agent_;
};

TEST_F(AccessTest, TheSocketIsForItsGroupAndTheStoreForTheAgentAlone) {
  EXPECT_THAT(ExchangeAs(40001, 40001, agent_.socket(), "{\"status\":{}}"),
              HasSubstr("Permission denied"));
  EXPECT_EQ(fs::status(agent_.data_dir()).permissions(), fs::perms::owner_all);
}

TEST_F(AccessTest, AnApplicationIsBoundToItsUsersExchangesAndQueues) {
  for (const char* allowed :
       {R"({"commit":{"messages":[{"exchange":"readings"},{"routing_key":"meter.1"}]}})",
        R"({"subscribe":{"queue":"meter.commands"}})", R"({"subscribe":{"queue":"rr.events"}})"}) {
    EXPECT_THAT(As(40001, allowed), AllOf(HasSubstr("hello"), Not(HasSubstr("error")))) << allowed;
  }
  for (
      const char* denied :
      {R"({"commit":{"messages":[{"exchange":"payments"}]}})",
       R"({"commit":{"messages":[{"routing_key":"bank"}]}})",
       R"({"commit":{"messages":[{"routing_key":"meter.1","headers":{"CC":{"array":{"items":[{"text":"bank"}]}}}}]}})",
       R"({"subscribe":{"queue":"bank"}})",
       R"({"declare":{"bindings":[{"queue":"meter.1","exchange":"payments"}]}})",
       R"({"declare":{"queues":[{"name":"meter.1","arguments":{"x-dead-letter-exchange":{"text":"payments"}}}]}})",
       R"({"skip":{"box":"OUTBOX","all":true}})", R"({"backup":{"directory":"/tmp/mine"}})"}) {
    EXPECT_THAT(As(40001, denied), HasSubstr("PERMISSION_DENIED")) << denied;
  }
  EXPECT_THAT(As(40002, R"({"get":{"key":"k"}})"),
              AllOf(HasSubstr("does not let user 40002"), Not(HasSubstr("\"get\""))));
  EXPECT_EQ(agent_.Status().outbox().pending(), 2);
}

TEST_F(AccessTest, AMistakeInThePolicyStopsTheStart) {
  for (const auto& [text, reason] :
       {std::pair("application {\n nmae: \"a\" }", "line 2"),
        std::pair(R"(application { name: "a" user: "no-such-user" })", "no user"),
        std::pair(R"(application { name: "a" quota: "lots" })", "expected a size")}) {
    WriteFile(dir_ / "policy", text);
    const Outcome outcome =
        RunProgram({BuiltProgram("rr-agent"), "--data_dir=" + dir_ / "d", "--socket=" + dir_ / "s",
                    "--policy_file=" + dir_ / "policy"});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(reason));
  }
}

TEST(MonitoringTest, MetricsAreServedWhenAnAddressIsGiven) {
  const std::string address = "127.0.0.1:" + std::to_string(FreePort());
  const AgentProcess agent({"--metrics_address=" + address});
  ASSERT_TRUE(agent.Connect().Commit(Transaction().Send("x", "", "")).ok());
  ASSERT_TRUE(agent.Connect().Subscribe("a\"b").ok());
  const auto get = [&](const std::string& path) {
    return RunProgram({"socat", "-t30", "-", "TCP:" + address},
                      "GET " + path + " HTTP/1.1\r\nHost: x\r\n\r\n")
        .out;
  };
  EXPECT_THAT(get("/metrics"),
              AllOf(HasSubstr("200 OK"), HasSubstr("\nrr_outbox_pending_messages 1\n"),
                    HasSubstr(R"(rr_inbox_ready_messages{application="app",queue="a\"b"} 0)")));
  EXPECT_THAT(get("/"), HasSubstr("404"));
}

TEST(MonitoringTest, SystemdHearsOfReadinessAndIsFed) {
  const TempDir dir;
  const Process systemd({"socat", "-u", "UNIX-RECV:" + dir / "notify", "-"});
  ASSERT_TRUE(WaitUntil([&] { return fs::exists(dir / "notify"); }));
  const AgentProcess agent({}, {"NOTIFY_SOCKET=" + dir / "notify", "WATCHDOG_USEC=60000"});
  EXPECT_TRUE(WaitUntil([&] { return systemd.out().starts_with("READY=1WATCHDOG=1WATCHDOG=1"); }));
}

TEST(BackupTest, ACopyOfABusyStoreIsWholeAndAnAgentStartsOnIt) {
  const TempDir dir;
  AgentProcess agent;
  const Process load({BuiltProgram("rr-bench"), "commit", "--socket=" + agent.socket(),
                      "--size=4096", "--duration=2s"});
  ASSERT_TRUE(WaitUntil([&] { return agent.Status().outbox().pending() > 5000; }));
  Client client = agent.Connect();
  ASSERT_TRUE(client.Commit(Transaction().Put("before", "x")).ok());
  const api::Request backup = ParseRequest(R"({"backup":{"directory":")" + dir / "copy" + R"("}})");
  ASSERT_TRUE(client.Call(backup).ok());
  EXPECT_THAT(client.Call(backup), FailsWith("File exists"));

  agent.set_data_dir(dir / "copy");
  agent.Start();
  EXPECT_TRUE(agent.Connect().Get("before").value().found());
  EXPECT_EQ(agent.Dump({"verify"}).status, 0);
}

}  // namespace
}  // namespace rr::testing
