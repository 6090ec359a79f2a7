#include "agent/link/broker_url.h"
#include "base/backoff.h"
#include "base/text.h"
#include "base/units.h"
#include "tests/support/matchers.h"

namespace rr::testing {
namespace {

using namespace std::chrono_literals;

TEST(BrokerUrlTest, ReadsAListWithDefaultsAndEscapes) {
  const auto urls =
      ParseBrokerUrls("amqp://a/, AMQP://u%C3%A9:p%40%2F:w@[::1]:99/%2Fv,amqp://b.example:5")
          .value();
  ASSERT_THAT(urls, SizeIs(3));
  EXPECT_EQ(urls[0].ToString(), "amqp://guest@a:5672/");
  EXPECT_EQ(urls[0].vhost, "/");
  EXPECT_EQ(urls[1].ToString(), "amqp://ué@[::1]:99//v");
  EXPECT_EQ(urls[1].password, "p@/:w");
  EXPECT_EQ(urls[2].port, 5);
}

TEST(BrokerUrlTest, SaysWhatIsWrongWithoutQuotingThePassword) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"localhost", "expected amqp://"},
      {"amqp://u:sec@ret@h", "percent-encode"},
      {"amqp://u:sec/ret@h", "percent-encode"},
      {"amqp://u:sec,ret@h", "%2C"},
      {"amqp://u:sec%ret@h", "%25"},
      {"amqp://u:secret%4@h", "%25"},
      {"amqp://u:secret@h:0", "port"},
      {"amqp://u:secret@h:65536", "port"},
      {"amqp://u:secret@", "host"},
      {"amqp://u:secret@h/v?heartbeat=5", "no query"},
  };
  for (const auto& [url, reason] : cases) {
    EXPECT_THAT(ParseBrokerUrls(url), AllOf(FailsWith(reason), Not(FailsWith("sec")))) << url;
  }
}

TEST(UnitsTest, ReadsDurationsAndSizes) {
  EXPECT_EQ(ParseDuration("1.5s").value(), 1500ms);
  EXPECT_EQ(ParseDuration("30d").value(), 720h);
  EXPECT_EQ(ParseSize("1GiB").value(), 1 << 30);
  EXPECT_EQ(ParseSize("500MB").value(), 500'000'000);
  EXPECT_EQ(ParseSize("256").value(), 256);
  for (const char* text : {"30", "", "s", "-1s", "nans", "infs", "1e99d", "5 s"}) {
    EXPECT_THAT(ParseDuration(text), FailsWith("with a unit")) << text;
  }
}

TEST(BackoffTest, DoublesWithJitterUpToItsLimit) {
  Backoff backoff(1s, 5s);
  EXPECT_EQ(backoff.Next(0), 1s);
  EXPECT_EQ(backoff.Next(1000), 1s);
  EXPECT_EQ(backoff.Next(0), 4s);
  EXPECT_EQ(backoff.Next(0), 5s);
  EXPECT_EQ(backoff.Next(2500), 2500ms);
  backoff.Reset();
  EXPECT_EQ(backoff.Next(500), 500ms);
}

TEST(PrintableTest, EscapesWhatATerminalWouldActOn) {
  EXPECT_EQ(Printable("é😀\x1b[2J\n\xc2\x9b\xff\xe4"), R"(é😀\x1b[2J\x0a\xc2\x9b\xff\xe4)");
  EXPECT_EQ(Printable("ééé", 3), "éé...");
}

}  // namespace
}  // namespace rr::testing
