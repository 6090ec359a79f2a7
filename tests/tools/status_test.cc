// The status screen and the health verdict, as functions of the agent's reply.
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "tests/support/matchers.h"
#include "tests/support/wait.h"
#include "tools/ctl/health.h"
#include "tools/ctl/status_screen.h"

namespace rr::testing {
namespace {

api::StatusReply Reply(const std::string& changes) {
  api::StatusReply status;
  EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(
      R"(link { state: UP broker: "amqp://hq" state_seconds: 7200 bytes_sent: 2048 }
         store { bytes: 268435456 max_bytes: 1073741824 })" +
          changes,
      &status));
  return status;
}

TEST(HealthTest, ABacklogThatMovesAndAnOldErrorAreHealthy) {
  EXPECT_THAT(ctl::Problems(Reply(R"(link { last_error: "reset" }
      outbox { pending: 900 in_flight: 9 stalled_seconds: 29 oldest_age_seconds: 9999 }
      inbox { held: 1 subscriptions { state: CONSUMING gaps {} } })")),
              IsEmpty());
}

TEST(HealthTest, EachFaultIsOneProblemThatNamesIt) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"link { state: NO_BROKER }", "no broker"},
      {R"(link { state: DOWN last_error: "refused" } inbox { subscriptions { state: WAITING } })",
       "down: refused"},
      {R"(link { state: BLOCKED last_error: "low on disk" })", "blocked the link: low on disk"},
      {"outbox { in_flight: 1 stalled_seconds: 30 }", "confirmed nothing for 30s"},
      {R"(outbox { refusals { exchange: "x" reason: "NO_ROUTE" } })", "\"x\": NO_ROUTE"},
      {"outbox { failed: 2 }", "2 outgoing messages failed"},
      {"inbox { failed: 1 }", "1 incoming message failed"},
      {R"(inbox { subscriptions { application: "a" queue: "q" state: FULL } })", "for q is full"},
      {R"(inbox { subscriptions { state: WAITING detail: "no such queue" } })", "no such queue"},
      {R"(topology { errors: "access refused" })", "access refused"},
      {"store { full: true }", "store is full"},
      {R"(store { error: "I/O error" })", "I/O error"},
      {R"(damage: "7.sst")", "damage clear"},
  };
  for (const auto& [changes, problem] : cases) {
    EXPECT_THAT(ctl::Problems(Reply(changes)), ElementsAre(HasSubstr(problem)));
    EXPECT_THAT(ctl::StatusScreen(Reply(changes)),
                AllOf(HasSubstr("Unhealthy"), HasSubstr(problem)));
  }
}

TEST(HealthTest, TheTolerancesAreTheOperators) {
  const api::StatusReply status = Reply("outbox { stalled_seconds: 5 oldest_age_seconds: 120 }");
  EXPECT_THAT(ctl::Problems(status, {.max_stall = 5s}), ElementsAre(HasSubstr("nothing for 5s")));
  EXPECT_THAT(ctl::Problems(status, {.max_age = 1min}), ElementsAre(HasSubstr("sent for 2m")));
  EXPECT_THAT(ctl::Problems(status, {.max_age = 2min}), IsEmpty());
}

TEST(StatusScreenTest, ShowsTheBacklogsAgeAndPaceAndTheDisk) {
  EXPECT_EQ(ctl::StatusScreen(Reply(R"(outbox {
      pending: 6100 in_flight: 64 held: 40 delayed: 60 body_bytes: 1048576 oldest_age_seconds: 5400
      confirmed_per_second: 50 confirmed: 5 skipped: 4 expired: 3 dropped: 2 replaced: 1 })")),
            R"(Healthy     nothing needs an operator

Link        UP for 2h, amqp://hq
Traffic     2 KiB sent, 0 B received
Outbox      6100 pending (64 in flight, 40 held, 60 delayed), 0 failed, 1 MiB
Backlog     oldest 1.5h; about 2m to go at 50 a second, but for the held and delayed
So far      5 confirmed, 4 skipped, 3 expired, 2 dropped, 1 replaced
Disk        256 MiB of 1 GiB (25%)
)");
}

TEST(StatusScreenTest, GivesNoEstimateForABacklogThatIsNotMoving) {
  for (const char* why : {"link { state: DOWN }", "outbox { stalled_seconds: 3 }",
                          "outbox { held: 9 }", "outbox { confirmed_per_second: 0 }"}) {
    const std::string backlog = "outbox { pending: 9 confirmed_per_second: 3 } ";
    EXPECT_THAT(ctl::StatusScreen(Reply(backlog)), HasSubstr("about 3s to go"));
    EXPECT_THAT(ctl::StatusScreen(Reply(backlog + why)), Not(HasSubstr("to go"))) << why;
  }
}

TEST(StatusScreenTest, LongListsAreCutButTroubleStaysAndIsEscaped) {
  std::string changes;
  for (int i = 0; i < 20; ++i) {
    changes += R"(outbox { refusals { exchange: "\033[2J" } } inbox { subscriptions {} })";
  }
  const std::string screen =
      ctl::StatusScreen(Reply(changes + R"(inbox { subscriptions { queue: "sick" failed: 1 } })"));
  EXPECT_LE(std::count(screen.begin(), screen.end(), '\n'), 24);
  EXPECT_THAT(screen, AllOf(HasSubstr("and 16 more"), HasSubstr("sick"), HasSubstr("\\x1b[2J"),
                            Not(HasSubstr("\x1b"))));
}

}  // namespace
}  // namespace rr::testing
