#include <sys/socket.h>

#include <csignal>
#include <filesystem>
#include <future>

#include "agent/protocol/unix_socket.h"
#include "base/system.h"
#include "tests/support/agent_process.h"
#include "tests/support/matchers.h"
#include "tests/support/wait.h"

namespace rr::testing {
namespace {

using namespace std::string_literals;

constexpr const char* kHello = "{\"hello\":{\"application\":\"app\"}}\n";

class SocketTest : public ::testing::Test {
 protected:
  // Sends the bytes, closes the sending side, and returns all that comes back.
  std::string Exchange(const std::string& bytes) {
    return RunProgram({"socat", "-t30", "-", "UNIX-CONNECT:" + agent_.socket()}, bytes).out;
  }
  Outcome StartAnother(const std::string& data_dir, const std::string& socket) {
    return RunProgram({"env", "--unset=RR_BROKER", BuiltProgram("rr-agent"),
                       "--data_dir=" + data_dir, "--socket=" + socket});
  }
  uint64_t PeakMemory() { return agent_.process().Statistic("status", "VmHWM:") * kKiB; }

  AgentProcess agent_;
};

TEST_F(SocketTest, JsonLinesAreAnsweredInOrderAfterTheClientClosesItsSide) {
  EXPECT_EQ(Exchange("\xef\xbb\xbf{\"id\":1,\"hello\":{\"application\":\"app\"}}\r\n\r\n"
                     R"({"id":2,"commit":{"writes":[{"key":"a","add":{"delta":150}}]}})"
                     "\r\n"
                     R"({"id":3,"get":{"key":"a"}})"),
            R"({"id":1,"hello":{}}
{"id":2,"commit":{"version":"1","add_results":["150"]}}
{"id":3,"get":{"found":true,"value":{"text":"150"},"version":"1"}}
)");
}

TEST_F(SocketTest, BadOversizedAndHalfSentLinesGetErrorsAndChangeNothing) {
  const std::string write = R"("writes":[{"key":"a","put":{}}])";
  const std::string replies =
      Exchange(kHello + R"({"id":2,"commit":{"requires":[],)"s + write + "}}\n" + "nonsense\n" +
               std::string(100 * kMiB, 'x') + "\n" + R"({"id":5,"commit":{)" + write);
  EXPECT_THAT(replies, ::testing::MatchesRegex(
                           ".*\"id\":2,.*unknown field.*\n.*bad JSON.*\n.*TOO_LARGE.*16777216.*\n"
                           ".\"id\":5,.*end of input.*\n"));
  EXPECT_FALSE(agent_.Connect().Get("a").value().found());
  EXPECT_LT(PeakMemory(), MemoryBound(64 * kMiB));
}

TEST_F(SocketTest, AHugeLengthIsRefusedBeforeItsBytesCome) {
  const Descriptor socket = UnixSocket(agent_.socket(), connect).value();
  ASSERT_EQ(send(socket.get(), "\0RR1\xff\xff\xff\xff", 8, 0), 8);
  std::string reply(200, '\0');
  ASSERT_GT(recv(socket.get(), reply.data(), reply.size(), 0), 0);
  EXPECT_THAT(reply, HasSubstr("4294967295 bytes; the limit is 16777216"));
}

TEST_F(SocketTest, AHalfSentFrameGetsAnError) {
  EXPECT_THAT(Exchange("\0RR1\0\0\0\x20half"s), HasSubstr("closed 8 bytes into a request"));
}

TEST_F(SocketTest, AThousandConnectionsAndManyHalfSentLargeRequestsCostBoundedMemory) {
  RaiseDescriptorLimit();
  std::vector<Descriptor> sockets(1000);
  for (Descriptor& socket : sockets) socket = UnixSocket(agent_.socket(), connect).value();
  const std::string half = "\0RR1\0\xff\xff\xff"s + std::string(15 * kMiB, 'x');
  std::vector<size_t> sent(30);
  for (int round = 0; round < 300; ++round) {
    for (size_t i = 0; i < sent.size(); ++i) {
      sent[i] += std::max<ssize_t>(send(sockets[i].get(), &half[sent[i]], half.size() - sent[i],
                                        MSG_DONTWAIT | MSG_NOSIGNAL),
                                   0);
    }
    ASSERT_TRUE(agent_.Connect().Commit(Transaction()).ok());
  }
  EXPECT_LT(PeakMemory(), MemoryBound(96 * kMiB));
  sockets.resize(2);
  EXPECT_TRUE(agent_.Connect().Commit(Transaction().Put("large", std::string(kMiB, 'x'))).ok())
      << "the two that stopped halfway gave way";
}

TEST_F(SocketTest, AClientThatNeverReadsCostsBoundedMemoryAndDelaysNobody) {
  Client other = agent_.Connect();
  ASSERT_TRUE(other.Commit(Transaction().Put("big", std::string(kMiB, 'x'))).ok());
  std::string requests = kHello;
  for (int i = 0; i < 100'000; ++i) requests += "{\"get\":{\"key\":\"big\"}}\n";
  const Descriptor hog = UnixSocket(agent_.socket(), connect).value();
  size_t sent = 0;
  for (int i = 0; i < 200; ++i) {
    sent += std::max<ssize_t>(
        send(hog.get(), &requests[sent], requests.size() - sent, MSG_DONTWAIT), 0);
    ASSERT_TRUE(other.Commit(Transaction().Add("n", 1)).ok());
  }
  EXPECT_LT(sent, requests.size());
  EXPECT_LT(PeakMemory(), MemoryBound(48 * kMiB));
  EXPECT_EQ(agent_.Stop(), 0);
}

TEST_F(SocketTest, AThousandClientsThatNeverReadTakeBoundedMemoryAndAreCutOff) {
  Client other = Client::Connect(agent_.socket(), "app").value();
  ASSERT_TRUE(other.Commit(Transaction().Put("big", std::string(kMiB, 'x'))).ok());
  const std::string request = kHello + R"({"get":{"key":"big"}})"s + "\n";
  std::vector<Descriptor> hogs;
  while (hogs.size() < 1000) {
    const int hog = hogs.emplace_back(UnixSocket(agent_.socket(), connect).value()).get();
    ASSERT_EQ(send(hog, request.data(), request.size(), 0), request.size());
  }
  EXPECT_TRUE(agent_.Connect().Commit(Transaction().Add("n", 1)).ok());
  EXPECT_EQ(other.Get("big").value().value().text().size(), kMiB);
  EXPECT_LT(PeakMemory(), MemoryBound(128 * kMiB));
}

TEST_F(SocketTest, ADeepPipelineTakesEffectInOrderWithoutDeadlock) {
  Client client = agent_.Connect();
  api::Request request;
  *request.mutable_commit() = Transaction().Add("n", 1).commit();
  constexpr int kCount = 100'000;
  for (int i = 1; i <= kCount; ++i) {
    request.set_id(i);
    ASSERT_TRUE(client.pipeline().Send(request).ok());
  }
  for (int i = 1; i <= kCount; ++i) {
    const api::Response reply = client.pipeline().NextReply().value();
    ASSERT_EQ(reply.id(), i);
    ASSERT_EQ(reply.commit().add_results(0), i);
  }
}

TEST_F(SocketTest, AClientThatLeavesWithoutItsRepliesHarmsNobody) {
  const std::string requests = kHello + R"({"commit":{"writes":[{"key":"n","add":{"delta":1}}]}})"s;
  for (int i = 0; i < 50; ++i) {
    const Descriptor socket = UnixSocket(agent_.socket(), connect).value();
    ASSERT_EQ(send(socket.get(), requests.data(), requests.size(), 0), requests.size());
  }
  EXPECT_TRUE(WaitUntil([&] { return agent_.Connect().Get("n").value().value().text() == "50"; }));
  const std::string descriptors = fmt::format("/proc/{}/fd", agent_.process().pid());
  EXPECT_TRUE(WaitUntil(
      [&] { return std::distance(std::filesystem::directory_iterator(descriptors), {}) < 30; }));
}

TEST_F(SocketTest, TheClientSaysWhetherALostRequestMayHaveTakenEffect) {
  Client client = agent_.Connect();
  EXPECT_EQ(ErrorOf(client.Commit(Transaction().Add("n", -1, 0)).status()).operation(),
            "writes[0]");
  agent_.process().Signal(SIGSTOP);
  api::Request request;
  request.mutable_commit();
  ASSERT_TRUE(client.pipeline().Send(request).ok() && client.pipeline().Flush().ok());
  agent_.Crash();
  EXPECT_EQ(ErrorOf(client.pipeline().NextReply().status()).code(), api::Error::OUTCOME_UNKNOWN);
  EXPECT_EQ(ErrorOf(client.Commit(Transaction()).status()).code(), api::Error::UNAVAILABLE);
  EXPECT_EQ(ErrorOf(Client::Connect(agent_.socket()).status()).code(), api::Error::UNAVAILABLE);
}

TEST_F(SocketTest, TheClientRepeatsACommitAfterARestartOnlyIfThatIsSafe) {
  Client keyed = Client::Connect(agent_.socket(), "app").value();
  Client bare = Client::Connect(agent_.socket(), "app").value();
  Client idle = Client::Connect(agent_.socket(), "app").value();
  agent_.process().Signal(SIGSTOP);
  auto safe =
      std::async([&] { return keyed.Commit(Transaction().IdempotencyKey("k").Add("n", 1)); });
  auto unsafe = std::async([&] { return bare.Commit(Transaction().Add("n", 10)); });
  ASSERT_EQ(unsafe.wait_for(500ms), std::future_status::timeout);
  agent_.Crash();
  agent_.Start();
  EXPECT_THAT(safe.get().value().add_results(), ElementsAre(1));
  EXPECT_EQ(ErrorOf(unsafe.get().status()).code(), api::Error::OUTCOME_UNKNOWN);
  EXPECT_THAT(idle.Commit(Transaction().Add("n", 100)).value().add_results(), ElementsAre(101));
}

TEST_F(SocketTest, AStaleSocketFileIsReplaced) {
  agent_.Crash();
  ASSERT_TRUE(std::filesystem::exists(agent_.socket()));
  agent_.Start();
  EXPECT_EQ(std::filesystem::status(agent_.socket()).permissions(), std::filesystem::perms{0660});
}

TEST_F(SocketTest, ALiveSocketAnOrdinaryFileAndALockedStoreAreLeftAlone) {
  const TempDir dir;
  WriteFile(dir / "file", "precious");
  for (const auto& [data_dir, socket, reason] :
       {std::tuple(dir / "data", agent_.socket(), "in use"),
        std::tuple(dir / "data", dir / "file", "not a socket"),
        std::tuple(dir / "data", dir / std::string(120, 'x'), "at most 107 bytes"),
        std::tuple(agent_.data_dir(), dir / "socket", "locked by another agent")}) {
    const Outcome outcome = StartAnother(data_dir, socket);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(reason));
  }
  EXPECT_EQ(ReadFile(dir / "file"), "precious");
  EXPECT_TRUE(agent_.Connect().Commit(Transaction()).ok());
}

}  // namespace
}  // namespace rr::testing
