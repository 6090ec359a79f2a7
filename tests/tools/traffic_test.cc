// rr-ctl as an application: send, receive, get, put, declare and subscribe.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "tests/tools/ctl_fixture.h"

namespace rr::testing {
namespace {

class LinesTest : public OfflineTest {
 protected:
  // The bodies in the outbox, one a line.
  std::string Bodies() const {
    return Dump(R"(outbox --json | sed 's/.*"text":"//; s/"}}$//')").out;
  }
  // Starts the command on a pipe that stays open, and waits until its first line is committed.
  Process& StartOnPipe() {
    EXPECT_EQ(mkfifo((dir_ / "pipe").c_str(), 0600), 0);
    pipe_ = Descriptor(open((dir_ / "pipe").c_str(), O_RDWR | O_CLOEXEC));
    sender_.emplace(Shell("exec rr-ctl send --lines --routing_key=q --application=app <$D/pipe"));
    Feed("1\n");
    EXPECT_TRUE(WaitUntil([&] { return Outbox().pending() == 1; }));
    return *sender_;
  }
  void Feed(const std::string& text) {
    EXPECT_EQ(write(pipe_.get(), text.data(), text.size()), text.size());
  }

  Descriptor pipe_;
  std::optional<Process> sender_;
};

TEST_F(LinesTest, WindowsEndingsBlankLinesAndAnUnfinishedLastLineAreOrdinary) {
  EXPECT_THAT(Ctl("send --lines --routing_key=q", "\xef\xbb\xbfone\r\n\r\n \t\n two \n\nthree"),
              Prints("3 lines committed\n"));
  EXPECT_THAT(Ctl("send --lines --routing_key=q --json"), Prints(HasSubstr(R"("committed":"0")")));
  EXPECT_EQ(Bodies(), "one\n two \nthree\n");
  EXPECT_THAT(Dump("state --json"), Prints(""));
}

TEST_F(LinesTest, ASlowPipeIsSentAsItComesAndAnInterruptIsAccountedFor) {
  Process& sender = StartOnPipe();
  Feed("2\nhalf");
  ASSERT_TRUE(WaitUntil([&] { return Outbox().pending() == 2; }));
  sender.Signal(SIGTERM);
  EXPECT_EQ(sender.Wait(10s), 1);
  EXPECT_THAT(sender.err(), HasSubstr("2 lines committed, and none from line 3 on: interrupted"));
  EXPECT_EQ(Bodies(), "1\n2\n");
  EXPECT_THAT(Dump("state --json"), Prints(""));
}

TEST_F(LinesTest, NothingAfterABadLineIsCommitted) {
  const std::string longest(8 * kMiB, 'x');
  EXPECT_THAT(Ctl("send --lines --routing_key=q", Numbers(3000) + "\n" + longest + "x\nlater\n"),
              Exits(1, "3000 lines committed, and none from line 3001 on: line 3002 is over"));
  EXPECT_THAT(Ctl("send --lines --routing_key=q", std::string("a\0\n\0", 4)), Exits(1, "UTF-16"));
  EXPECT_THAT(Ctl("send --lines --routing_key=q", "a\rb\r"), Exits(1, "line 1 has a CR"));
  EXPECT_THAT(Ctl("send --lines --routing_key=q --header=CC=x", Numbers(3000)),
              Exits(1, "0 lines committed, and none from line 1 on: RabbitMQ requires"));
  EXPECT_EQ(Bodies(), Numbers(3000));
  EXPECT_THAT(Ctl("send --lines --routing_key=q", longest + "\r\n"), Prints("1 line committed\n"));
}

TEST_F(LinesTest, CommitsThatAreUnderWayFailBehindARefusedOne) {
  Process& sender = StartOnPipe();
  // One off makes the agent refuse the next commit, and leaves nothing else wrong with the rest.
  Client app = agent_.Connect();
  ASSERT_TRUE(app.Commit(Transaction().Add(app.Scan({})->entries(0).key(), 1)).ok());
  Feed(Numbers(5000));
  EXPECT_EQ(sender.Wait(10s), 1);
  EXPECT_THAT(sender.err(), HasSubstr("1 line committed, and none from line 2 on"));
  EXPECT_EQ(Bodies(), "1\n");
}

TEST_F(LinesTest, EveryLineIsCommittedOnceAndInOrderThroughCrashesOfTheAgent) {
  constexpr int kLines = 200'000;
  Process sender(Shell("exec rr-ctl send --lines --routing_key=q"), Numbers(kLines));
  for (int crash = 0; crash < 2; ++crash) {
    const uint64_t before = Outbox().pending();
    ASSERT_TRUE(WaitUntil([&] { return Outbox().pending() > before; }));
    agent_.Crash();
    ASSERT_FALSE(sender.Wait(0s));
    agent_.Start();
  }
  EXPECT_EQ(sender.Wait(60s), 0) << sender.err();
  EXPECT_EQ(sender.out(), "200000 lines committed\n");
  EXPECT_TRUE(Bodies() == Numbers(kLines));
}

TEST_F(LinesTest, AnAgentThatStaysAwayLeavesAKeyThatSettlesTheDoubt) {
  Process& sender = StartOnPipe();
  agent_.Crash();
  Feed("2\n3\n");
  EXPECT_EQ(sender.Wait(60s), 1);
  agent_.Start();
  const api::ScanReply::Entry counter = agent_.Connect().Scan({})->entries(0);
  EXPECT_THAT(sender.err(), AllOf(HasSubstr("1 line committed, and the next 2 in doubt"),
                                  HasSubstr(counter.key())));
  EXPECT_EQ(counter.value().text(), "1");
}

TEST_F(OfflineTest, InputThatIsEndlessOrUnreadableIsRefused) {
  EXPECT_THAT(Ctl("send --routing_key=q </dev/zero"), Exits(1, "over the limit of 8 MiB"));
  EXPECT_THAT(Ctl("send --lines --routing_key=q </dev/zero"), Exits(1, "line 1 is over the limit"));
  EXPECT_THAT(Ctl("send --lines --routing_key=q --file=$D"), Exits(1, "Is a directory"));
  EXPECT_THAT(Ctl("put k --application=app --file=$D/none"), Exits(1, "No such file"));
  EXPECT_EQ(Outbox().pending(), 0);
}

TEST_F(OfflineTest, ASendWithAnIdempotencyKeyCanBeRunAgain) {
  const std::string id = Ctl("send hi --routing_key=q --idempotency_key=k").out;
  EXPECT_THAT(Ctl("send hi --routing_key=q --idempotency_key=k"), Prints(id));
  EXPECT_EQ(Outbox().pending(), 1);
}

TEST_F(OfflineTest, AValueComesBackExactlyButEscapedForATerminal) {
  const std::string value("\x1b[2J\0\xff\n", 7);
  EXPECT_THAT(Ctl("put k --application=app --if_version=0", value), Prints(""));
  EXPECT_THAT(Ctl("put k new --application=app --if_version=0"), Exits(1, "at version 1"));
  EXPECT_THAT(Ctl("get k --application=app"), Prints(value));
  EXPECT_THAT(CtlOnTerminal("get k --application=app"), Prints("\\x1b[2J\\x00\\xff\\x0a\r\n"));
  EXPECT_THAT(Ctl("put k -5 --application=app --if_version=1"), Prints(""));
  EXPECT_THAT(Ctl("get k --application=app --json"),
              Prints(HasSubstr(R"("value":{"text":"-5"},"version":"2")")));
  EXPECT_THAT(Ctl("get k --application=other"), Exits(1, "other has no key \"k\""));
}

TEST_F(OnlineTest, WhatIsDeclaredAndSentComesBackInOrderWithItsProperties) {
  for (const char* line :
       {"declare exchange $Q --type=topic", "declare queue $Q --argument=x-max-length:=100000",
        "declare binding $Q $Q --routing_key='a.*'", "subscribe $Q --application=app"}) {
    ASSERT_THAT(Ctl(line), Prints(""));
  }
  const std::string to = " --exchange=$Q --routing_key=a.b --group=g";
  ASSERT_EQ(Ctl("send first --header=n:=5 --header t=a=b --content_type=text/plain" + to).status,
            0);
  ASSERT_EQ(Ctl("send --lines" + to, Numbers(3000)).status, 0);
  EXPECT_THAT(Ctl("drain --timeout=30s"), Prints("drained\n"));
  EXPECT_THAT(Ctl("receive $Q --application=app --json --wait=30s"),
              Prints(AllOf(HasSubstr(R"("producer":"rr-ctl","group":"g","body":{"text":"first"})"),
                           HasSubstr(R"("n":{"integer":"5"})"), HasSubstr(R"("t":{"text":"a=b"})"),
                           HasSubstr("text/plain"))));
  EXPECT_THAT(Ctl("receive $Q --application=app --count=3000 --wait=30s"), Prints(Numbers(3000)));
  EXPECT_THAT(Ctl("receive $Q --application=app --wait=0s"), Exits(1, "received 0 of 1"));
  EXPECT_THAT(Ctl("receive $Q --application=app --all --wait=0s"), Prints(""));
  EXPECT_THAT(Ctl("unsubscribe $Q --application=app"), Prints(""));
  EXPECT_THAT(Ctl("receive $Q --application=app"), Exits(1, "not subscribed"));
}

TEST_F(OnlineTest, ReceiveAcksOnlyWhatItWroteWhole) {
  FillInbox({{"1", "a"}, {"2", "b"}, {"3", std::string(2000, 'c')}}, "--retry_delay=0s");
  // The file takes 512 bytes, so the second batch fails half way.
  EXPECT_THAT(RunProgram(Shell("ulimit -f 1; rr-ctl receive $Q --application=app --all >$D/out")),
              Exits(1, "cannot write the output"));
  EXPECT_THAT(Ctl("receive $Q --application=app >/dev/full"), Exits(1, "No space left"));
  EXPECT_THAT(Ctl("receive $Q --application=app >&-"), Exits(1, "cannot write the output"));
  EXPECT_EQ(Inbox().subscriptions(0).consumed(), 2);
  EXPECT_THAT(Ctl("receive $Q --application=app --all"), Prints(std::string(2000, 'c') + '\n'));
}

TEST_F(OnlineTest, AReaderSlowerThanTheLeaseGetsEachMessageOnce) {
  std::vector<PlainMessage> messages;
  for (int i = 1; i <= 200; ++i) messages.push_back({std::to_string(i), fmt::format("{:<999}", i)});
  FillInbox(messages, "--lease=1s");
  const Outcome outcome =
      RunProgram(Shell("rr-ctl receive $Q --application=app --count=200 | (sleep 2; tr -d ' ')"));
  EXPECT_THAT(outcome, Prints(Numbers(200)));
  EXPECT_EQ(Inbox().subscriptions(0).consumed(), 200);
}

TEST_F(OnlineTest, ReceiveEscapesForATerminalAndFollowsUntilInterrupted) {
  FillInbox({{"1", "\x1b[2J"}});
  EXPECT_THAT(CtlOnTerminal("receive $Q --application=app"), Prints("\\x1b[2J\r\n"));
  Process follower(Shell("exec rr-ctl receive $Q --application=app --follow"));
  EXPECT_FALSE(follower.Wait(1500ms));
  Send("later");
  EXPECT_TRUE(WaitUntil([&] { return follower.out() == "later\n"; }));
  follower.Signal(SIGTERM);
  EXPECT_EQ(follower.Wait(10s), 0);
  EXPECT_EQ(Inbox().subscriptions(0).consumed(), 2);
}

}  // namespace
}  // namespace rr::testing
