#include "agent/server/gathering.h"

#include <gtest/gtest.h>

namespace rr::testing {
namespace {

using namespace std::chrono_literals;

constexpr Gathering::Clock::time_point kSynced{1h};

// The last sync had one request, from client 1.
Gathering After(Gathering::Clock::duration disk_time, ClientId client, size_t requests) {
  Gathering gathering;
  gathering.Count(ClientId{1}, 1);
  gathering.OnSynced(kSynced, disk_time);
  gathering.BeginTurn();
  gathering.Count(client, requests);
  return gathering;
}

TEST(GatheringTest, ALoneClientAndAFastDiskNeverWait) {
  EXPECT_FALSE(After(16ms, ClientId{1}, 1).Patience(kSynced));
  EXPECT_FALSE(After(1ms, ClientId{2}, 1).Patience(kSynced));
}

TEST(GatheringTest, ClientsThatTakeTurnsOrPipelineWaitAShareOfTheSync) {
  EXPECT_EQ(After(16ms, ClientId{2}, 1).Patience(kSynced), kSynced + 1ms);
  EXPECT_EQ(After(16ms, ClientId{1}, 2).Patience(kSynced + 3ms), kSynced + 4ms);
}

TEST(GatheringTest, WaitingEndsWithinHalfASyncAndSoonAfterAStall) {
  EXPECT_EQ(After(16ms, ClientId{2}, 1).Patience(kSynced + 7500us), kSynced + 8ms);
  EXPECT_FALSE(After(16ms, ClientId{2}, 1).Patience(kSynced + 8ms));
  EXPECT_FALSE(After(10s, ClientId{2}, 1).Patience(kSynced + 16ms));
}

}  // namespace
}  // namespace rr::testing
