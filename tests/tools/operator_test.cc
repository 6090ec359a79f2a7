// Watching, finding and repairing, with rr-ctl and rr-dump.
#include <algorithm>
#include <csignal>

#include "tests/tools/ctl_fixture.h"

namespace rr::testing {
namespace {

std::string FirstLine(const Outcome& outcome) {
  return outcome.out.substr(0, outcome.out.find('\n'));
}

PlainMessage After(const std::string& previous, const std::string& id) {
  return {id, id, {{"message_type", 1}, {"message_previous_id", previous}}};
}

TEST_F(OfflineTest, WrongUsageExitsWithTwoAndChangesNothing) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"status --force", "--force does not apply to status"},
      {"status --interval=1s", "needs --watch"},
      {"outbox release --all", "commands: outbox retry, outbox skip\n"},
      {"outbox skip --force", "ids, --group or --all"},
      {"outbox skip x --all --force", "ids, --group or --all"},
      {"outbox skip --all --application= --force", "--application is empty"},
      {"outbox skip --all", "give --force"},
      {"damage clear", "give --force"},
      {"get k", "--application is required"},
      {"get --application=a", "too few arguments; expected get KEY"},
      {"send two words --routing_key=q", "too many arguments"},
      {"send x", "give --exchange"},
      {"send x --routing_key=q --lines", "takes no BODY"},
      {"send x --routing_key=q --file=f", "not both"},
      {"send x --routing_key=q --ttl=5", "with a unit"},
      {"send x --routing_key=q --priority=10", "expected 0 to 9"},
      {"send x --routing_key=q --group=g --delay=1s", "--delay does not go with --group"},
      {"send x --routing_key=q --header=n:=five", "expected a 64-bit number"},
      {"send x --routing_key=\xff", "expected UTF-8, not \"\\xff\""},
      {"receive q --application=a --all --count=2", "does not go with"},
      {"subscribe q --application=a --on_gap=wait", "continue or hold"},
  };
  for (const auto& [line, message] : cases) EXPECT_THAT(Ctl(line), Exits(2, message)) << line;
  EXPECT_EQ(Outbox().pending(), 0);
  EXPECT_THAT(Dump("outbox --queue=q"), Exits(2, "--queue does not apply to outbox"));
  EXPECT_THAT(Dump("outbox --state=ready"), Exits(2, "pending, delayed, held, failed"));
}

TEST_F(OfflineTest, EveryCommandInTheHelpHasHelpOfItsOwn) {
  EXPECT_THAT(Ctl("send --help"), Prints(AllOf(HasSubstr("--lines"), Not(HasSubstr("--force")))));
  EXPECT_THAT(RunProgram(Shell(R"(for program in rr-ctl rr-dump; do
      $program --help | sed -n '/^Commands/,/^$/s/^  \([a-z]\+\( [a-z]\+\)\?\).*/\1/p' |
      while read -r command; do $program $command --help | grep -c "^  $program $command"; done
      done | sort -u)")),
              Prints("1\n"));
}

TEST_F(OfflineTest, ProbesGiveUpOnAnAgentThatHangs) {
  agent_.process().Signal(SIGSTOP);
  for (const std::string command : {"health", "health --json", "status", "drain"}) {
    EXPECT_THAT(Ctl(command + " --timeout=200ms"), Exits(1, "did not answer within 200ms"));
  }
  agent_.process().Signal(SIGCONT);
}

TEST_F(OfflineTest, WatchRefreshesAndOutlastsARestart) {
  Process watch(Shell("exec rr-ctl status --watch --interval=50ms"));
  const auto shows = [&](const std::string& text) {
    return WaitUntil([&] { return (watch.out() + watch.err()).find(text) != std::string::npos; });
  };
  EXPECT_TRUE(shows("0 pending"));
  agent_.Stop();
  EXPECT_TRUE(shows("no agent at"));
  agent_.Start();
  Ctl("send x --routing_key=q");
  EXPECT_TRUE(shows("1 pending"));
  EXPECT_THAT(watch.out(), Not(HasSubstr("\x1b")));
}

TEST_F(OfflineTest, SkipAsksOnATerminalAndADryRunOnlyLists) {
  const std::string id = FirstLine(Ctl("send x --routing_key=q"));
  EXPECT_THAT(Ctl("outbox skip --dry_run --json " + id),
              Prints("{\"message_id\":\"" + id + "\"}\n"));
  EXPECT_THAT(CtlOnTerminal("outbox skip " + id, "\n"), Exits(1, "Really skip 1 message?"));
  EXPECT_EQ(Outbox().pending(), 1);
  EXPECT_THAT(CtlOnTerminal("outbox skip " + id, "y\n"), Exits(0, "1 message skipped"));
  EXPECT_EQ(Outbox().pending(), 0);
  EXPECT_THAT(Ctl("outbox skip --force " + id), Exits(1, "cannot skip " + id));
  EXPECT_THAT(Dump("find " + id), Exits(1, "is not in this store"));
}

TEST_F(OfflineTest, DumpFiltersCombine) {
  Ctl("send one --application=a --group=g --exchange=x --routing_key=k");
  Ctl("send two --application=a --routing_key=k");
  Ctl("send three --application=b --group=g --exchange=x --routing_key=j");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"--application=a", "one two"},
      {"--group=g", "one three"},
      {"--group=", "two"},
      {"--exchange=", "two"},
      {"--state=failed", ""},
      {"--state=pending --exchange=x --routing_key=k", "one"},
  };
  for (const auto& [filter, bodies] : cases) {
    EXPECT_THAT(Dump("outbox --json " + filter + R"( | sed 's/.*"text":"//; s/".*//' | xargs)"),
                Prints(bodies + '\n'));
  }
  EXPECT_THAT(Dump("sequences --json --application=b | wc -l"), Prints("1\n"));
  Ctl("put k v --application=a");
  EXPECT_THAT(Dump("state --json --application=b"), Prints(""));
}

TEST_F(OfflineTest, ABackupOfARunningAgentIsASoundStore) {
  const std::string id = FirstLine(Ctl("send x --routing_key=q"));
  ASSERT_THAT(RunProgram(Shell("cd $D && rr-ctl backup copy/")), Prints(""));
  EXPECT_THAT(Dump("--data_dir=$D/copy verify"), Prints(HasSubstr("sound")));
  EXPECT_THAT(Dump("--data_dir=$D/copy find " + id), Prints(HasSubstr("pending in the outbox")));
  EXPECT_THAT(Ctl("backup $D/copy"), Exits(1, "exist"));
}

TEST_F(OfflineTest, ClearingDamageWhenThereIsNoneIsDone) {
  EXPECT_THAT(CtlOnTerminal("damage clear"), Exits(0, "no damage is reported"));
  EXPECT_THAT(Ctl("damage clear --force"), Prints(""));
}

TEST_F(OnlineTest, HealthAndDrainFollowTheLink) {
  Amqp().DeclareQueue(queue_);
  ASSERT_TRUE(agent_.WaitForLink(api::LinkStatus::UP));
  EXPECT_THAT(Ctl("health --json"), Prints("{\"healthy\":true}\n"));
  link_.Cut();
  ASSERT_TRUE(agent_.WaitForLink(api::LinkStatus::DOWN));
  Send("x");
  EXPECT_THAT(Ctl("health"), Exits(1, "the link is down"));
  EXPECT_THAT(Ctl("drain --timeout=200ms"), Exits(1, "not drained after 200ms: 1 pending"));
  Process drain(Shell("exec rr-ctl drain"));
  EXPECT_TRUE(WaitUntil([&] { return drain.err().starts_with("1 pending; not draining"); }));
  agent_.Start();
  link_.Restore();
  EXPECT_EQ(drain.Wait(30s), 0);
  EXPECT_EQ(Amqp().Count(queue_), 1);
}

TEST_F(OnlineTest, ALinkThatIsUpButConfirmsNothingIsUnhealthy) {
  Amqp().DeclareQueue(queue_);
  agent_.flags().emplace_back("--heartbeat=60s");
  agent_.Start();
  Send("first");
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  link_.Swallow(FaultProxy::kFromBroker);
  Send("second");
  EXPECT_TRUE(WaitUntil([&] { return Ctl("health --max_stall=1s").status == 1; }, 5s));
  EXPECT_THAT(Ctl("health --max_stall=1s"),
              Exits(1, "is up, but the broker has confirmed nothing"));
  link_.Cut();
}

TEST_F(OnlineTest, FindExplainsAStuckGroupAndRetryGetsItMoving) {
  const std::string first = FirstLine(Ctl("send 1 --routing_key=$Q --group=g --max_attempts=1"));
  ASSERT_TRUE(WaitUntil([&] { return Outbox().failed() == 1; }));
  EXPECT_THAT(Ctl("drain"), Exits(1, "1 message failed"));
  const std::string second = FirstLine(Ctl("send 2 --routing_key=$Q --group=g"));
  const std::string unroutable = Send("3");
  ASSERT_TRUE(WaitUntil([&] { return Outbox().held() == 2; }));
  EXPECT_THAT(Dump("find " + first),
              Prints(AllOf(HasSubstr("NO_ROUTE"), HasSubstr("rr-ctl outbox retry " + first))));
  EXPECT_THAT(Dump("find " + second), Prints(HasSubstr(first + ", which is failed")));
  EXPECT_THAT(Dump("find --json " + unroutable), Prints(HasSubstr("its destination to accept")));
  EXPECT_THAT(Ctl("status"), Prints(ContainsRegex("Refusing .*NO_ROUTE")));

  Amqp().DeclareQueue(queue_);
  EXPECT_THAT(Ctl("outbox retry --group=other"), Prints(""));
  EXPECT_THAT(Ctl("outbox retry --group=g --dry-run"), Prints(first + '\n'));
  EXPECT_EQ(Outbox().failed(), 1);
  EXPECT_THAT(Ctl("outbox retry --group=g"), Prints(first + '\n'));
  EXPECT_THAT(Ctl("drain --timeout=30s"), Prints("drained\n"));
  EXPECT_THAT(Bodies(Amqp().Drain(queue_)), ::testing::UnorderedElementsAre("1", "2", "3"));
}

TEST_F(OnlineTest, AFailedDeliveryIsRetriedAndThenSkipped) {
  FillInbox({{"m1", "x"}}, "--max_attempts=1");
  EXPECT_THAT(Dump("find m1"), Prints(HasSubstr("app to receive")));
  Client app = agent_.Connect();
  for (const std::string repair : {"retry m1 --queue=$Q", "skip --all --force"}) {
    ASSERT_TRUE(app.Nack(app.Receive(queue_, 1, 10s)->deliveries(0), "bad\x1b").ok());
    EXPECT_THAT(Dump("find m1"), Prints(AllOf(HasSubstr("bad\\x1b"), HasSubstr("inbox retry"))));
    EXPECT_THAT(Ctl("inbox retry --all --application=other"), Prints(""));
    EXPECT_THAT(Ctl("inbox " + repair), Prints("m1\n"));
  }
  EXPECT_THAT(Dump("find m1"), Prints(ContainsRegex("skipped .* ago")));
  EXPECT_THAT(Dump("consumed --state=skipped --queue=$Q"), Prints(HasSubstr("m1")));
  EXPECT_THAT(Dump("consumed --state=consumed --json"), Prints(""));
}

TEST_F(OnlineTest, FindsAdviceForAGapCanBePastedIntoAShell) {
  FillInbox({After("lost", "--it's odd"), After("--it's odd", "next")});
  EXPECT_THAT(Dump("find lost"), Prints(HasSubstr("expected on queue")));
  EXPECT_THAT(Dump("find next"), Prints(HasSubstr("its predecessor, to be consumed")));
  const std::string found = Dump("find -- \"--it's odd\"").out;
  const size_t start = found.find("inbox release");
  ASSERT_NE(start, std::string::npos) << found;
  EXPECT_THAT(Ctl("--force " + found.substr(start, found.rfind('`') - start)),
              Prints("--it's odd\n"));
  EXPECT_THAT(Ctl("receive $Q --application=app --count=2"), Prints("--it's odd\nnext\n"));
}

TEST_F(OnlineTest, ARepairGoesThroughEveryPage) {
  std::vector<PlainMessage> orphans;
  for (int i = 1; i <= 2500; ++i) {
    orphans.push_back(After(fmt::format("lost{}", i), std::to_string(i)));
  }
  FillInbox(orphans);
  EXPECT_THAT(Ctl("inbox release --all --dry-run"), Prints(Numbers(2500)));
  EXPECT_THAT(Dump("inbox --state=held --queue=$Q --json | wc -l"), Prints("2500\n"));
  EXPECT_THAT(Ctl("inbox release --all --force"), Prints(Numbers(2500)));
  EXPECT_THAT(Dump("inbox --state=held --json"), Prints(""));
  EXPECT_EQ(Inbox().ready(), 2500);
}

}  // namespace
}  // namespace rr::testing
