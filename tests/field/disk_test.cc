#include <atomic>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include "tests/field/field_test.h"
#include "tests/support/faketime.h"

namespace rr::testing {
namespace {

namespace fs = std::filesystem;

uint64_t SizeOf(const std::string& dir) {
  uint64_t bytes = 0;
  for (const fs::directory_entry& file : fs::directory_iterator(dir)) {
    std::error_code gone;
    const uint64_t size = file.file_size(gone);
    if (!gone) bytes += size;
  }
  return bytes;
}

class DiskTest : public FieldTest {
 protected:
  // A queue that keeps next to nothing, so that the broker's disk is spared.
  void SetUp() override {
    Amqp().DeclareQueue(queue_, {{"x-max-length", 10}});
    Restart({"--max_reconnect_delay=100ms"});
  }

  // Whether the agent writes nothing, and uses next to no CPU, for three seconds.
  bool IsStill() {
    const Process& process = agent_.process();
    const auto ticks = [&] {
      std::istringstream stat(ReadFile(fmt::format("/proc/{}/stat", process.pid())));
      const std::vector<std::string> fields{std::istream_iterator<std::string>(stat), {}};
      return std::stoull(fields.at(13)) + std::stoull(fields.at(14));
    };
    const auto before = std::pair(process.Statistic("io", "\nwrite_bytes:"), ticks());
    std::this_thread::sleep_for(3s);
    return process.Statistic("io", "\nwrite_bytes:") == before.first &&
           ticks() <= before.second + 1;
  }
};

TEST_F(DiskTest, TheDirectoryStaysUnderItsCapThroughCyclesAndHalfOfItHoldsPayload) {
  constexpr uint64_t kCap = 32 * kMiB;
  std::atomic<uint64_t> peak = 0;
  const std::jthread watcher([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(2ms)) {
      peak = std::max(peak.load(), SizeOf(agent_.data_dir()));
    }
  });
  for (const size_t bytes : {256, 65536, 256, 4096}) {
    link_.Cut();
    Restart({"--max_store_size=32MiB", "--max_reconnect_delay=100ms"});
    EXPECT_GT(SendMany(1'000'000, bytes, "g") * bytes, kCap / 2) << bytes;
    EXPECT_TRUE(agent_.Status().store().full());
    link_.Restore();
    ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  }
  RecordProperty("peak_bytes", std::to_string(peak));
  EXPECT_LE(peak, kCap);
}

TEST_F(DiskTest, SpaceComesBackAfterALargeBacklogAndThenTheAgentIsStill) {
  link_.Cut();
  ASSERT_EQ(SendMany(10'000, 50'000), 10'000);
  EXPECT_GT(SizeOf(agent_.data_dir()), 500'000'000);
  Restart();
  EXPECT_TRUE(WaitUntil([&] { return IsStill(); })) << "offline with a backlog";
  link_.Restore();
  Restart();
  ASSERT_TRUE(agent_.WaitForEmptyOutbox());
  EXPECT_TRUE(WaitUntil([&] { return SizeOf(agent_.data_dir()) < 32 * kMiB; }, 20s));
  EXPECT_TRUE(WaitUntil([&] { return IsStill(); })) << "idle";
}

TEST_F(DiskTest, UnderSteadyTrafficTheStoresSizeLevelsOff) {
  Restart({"--max_store_size=16MiB"});
  const std::string loop = UniqueName();
  Amqp().DeclareQueue(loop);
  Client client = agent_.Connect();
  ASSERT_TRUE(client.Subscribe(loop).ok());
  // Unbounded, the chains, strands and consume records of these would pass the cap.
  for (int round = 0; round < 100; ++round) {
    Transaction sends;
    for (int i = 0; i < 1000; ++i) sends.Send("", loop, "", std::to_string(round * 1000 + i));
    ASSERT_TRUE(client.Commit(sends).ok());
    for (int left = 1000; left > 0;) {
      Transaction acks;
      const api::ReceiveReply batch = client.Receive(loop, 1000, 30s).value();
      for (const api::Delivery& delivery : batch.deliveries()) acks.Ack(delivery);
      ASSERT_TRUE(client.Commit(acks).ok() && !batch.deliveries().empty());
      left -= batch.deliveries_size();
    }
    ASSERT_LT(SizeOf(agent_.data_dir()), 12 * kMiB);
  }
}

TEST_F(DiskTest, AFileSystemThatAnotherProgramFillsIsWaitedOutEvenAtTheStart) {
  const TempDir mount_point;
  const Process mount({"unshare", "--map-root-user", "--mount", "sh", "-c",
                       "mount -t tmpfs -o size=100m none \"$0\" && echo mounted && exec sleep 600",
                       mount_point.path()});
  ASSERT_TRUE(WaitUntil([&] { return !mount.out().empty(); }, 5s)) << mount.err();
  const std::string disk = fmt::format("/proc/{}/root{}", mount.pid(), mount_point.path());
  const auto fill = [&] { std::ofstream(disk + "/hog") << std::string(100 * kMiB, 'x'); };
  const auto commit = [&] {
    return agent_.Connect().Commit(Transaction().Add("n", 1).Send("", queue_, Noise(10'000)));
  };
  const std::string own_dir = agent_.data_dir();
  agent_.set_data_dir(disk + "/data");
  Restart();
  ASSERT_TRUE(commit().ok());

  for (const bool restart : {false, true}) {
    fill();
    if (restart) agent_.Crash(), agent_.Start();
    // The first few may fit in what the log has already been given.
    EXPECT_TRUE(WaitUntil([&] { return !commit().ok(); }, 2s));
    const api::StoreStatus store = agent_.Status().store();
    EXPECT_TRUE(store.full() || store.error().find("No space left") != std::string::npos)
        << ToJson(store);
    fs::remove(disk + "/hog");
    EXPECT_TRUE(WaitUntil([&] { return commit().ok(); }));
    EXPECT_TRUE(agent_.WaitForEmptyOutbox());
  }
  EXPECT_EQ(Bytes(agent_.Connect().Get("n").value().value()),
            std::to_string(agent_.Status().outbox().confirmed()));
  EXPECT_EQ(agent_.Dump({"verify"}).status, 0);
  agent_.Stop();
  agent_.set_data_dir(own_dir);
}

TEST_F(DiskTest, AClockThatBootsIn1970AndJumpsExpiresPurgesReleasesAndDelaysNothing) {
  const FakeClock clock("@1970-01-01 00:10:00");
  AgentProcess agent(agent_.flags(), clock.environment());
  const std::string incoming = UniqueName();
  PlainAmqp amqp = Amqp();
  amqp.DeclareQueue(incoming);
  amqp.Publish(incoming, {{"done", ""}, {"held", "", {{"message_previous_id", "missing"}}}});
  Client client = Client::Connect(agent.socket(), "app").value();
  ASSERT_TRUE(
      client
          .Call(ParseRequest(R"({"subscribe":{"gap_timeout":"1h","queue":")" + incoming + R"("}})"))
          .ok());
  ASSERT_TRUE(
      client.Commit(Transaction().Ack(client.Receive(incoming, 1, 30s).value().deliveries().at(0)))
          .ok());
  const api::Request waiting = ParseRequest(R"({"commit":{"idempotency_key":"k","messages":[
      {"routing_key":"nowhere","ttl":"1h"},{"routing_key":"nowhere","delay":"1h"}]}})");
  ASSERT_TRUE(client.Call(waiting).ok());
  EXPECT_THAT(agent.Dump({"outbox", "--json"}).out,
              ::testing::ContainsRegex("\"time\":\"6[0-9][0-9]\""));

  uint64_t duplicates = 0;
  for (const char* time : {"@2027-01-02 00:00:00", "@2027-01-01 00:00:00", "restart"}) {
    time[0] == '@' ? clock.Set(time) : agent.Start();
    amqp.Publish(incoming, {{"done", ""}});
    ++duplicates;
    ASSERT_TRUE(WaitUntil(
        [&] { return agent.Status().inbox().subscriptions(0).duplicates() >= duplicates; }));
    EXPECT_TRUE(client.Call(waiting).value().commit().replayed());
    ASSERT_TRUE(client.Commit(Transaction().Send("", queue_, "prompt")).ok());
    EXPECT_TRUE(WaitUntil([&] { return agent.Status().outbox().confirmed() == duplicates; }));
    const api::StatusReply status = agent.Status();
    EXPECT_EQ(status.outbox().expired(), 0);
    EXPECT_EQ(status.outbox().delayed(), 1);
    EXPECT_EQ(status.inbox().held(), 1);
  }
}

}  // namespace
}  // namespace rr::testing
