// Properties of the key encodings, over parts that are drawn to collide and to carry.
#include <gtest/gtest.h>

#include <array>
#include <random>
#include <tuple>

#include "storage/inbox_keys.h"

namespace rr::storage {
namespace {

template <class Record>
bool Holds(const Range<Record>& range, const Key<Record>& key) {
  return range.family == key.family && range.begin <= key.bytes && key.bytes < range.end;
}

class KeysTest : public ::testing::Test {
 protected:
  static constexpr int kPairs = 5000;

  uint64_t Number() {
    constexpr auto kEdges = std::to_array<uint64_t>({0, 255, 1ULL << 32, 1ULL << 63, UINT64_MAX});
    return kEdges[random_() % kEdges.size()] + random_() % 2;
  }
  uint32_t Lane() { return random_() % kLanes; }
  std::string Bytes() { return Draw({"\0\1a\xff", 4}); }
  // UTF-8 with no NUL.
  std::string Name() { return "a" + Draw("\1a"); }

  Obstacle AnyObstacle() {
    Obstacle obstacle;
    obstacle.set_kind(static_cast<Obstacle::Kind>(random_() % 2));
    obstacle.set_exchange(Bytes());
    obstacle.set_routing_key(Bytes());
    return obstacle;
  }

 private:
  std::string Draw(std::string_view alphabet) {
    std::string text(random_() % 3, '\0');
    for (char& byte : text) byte = alphabet[random_() % alphabet.size()];
    return text;
  }

  std::mt19937_64 random_{static_cast<uint64_t>(::testing::UnitTest::GetInstance()->random_seed())};
};

TEST_F(KeysTest, AScanOfStateSeesOneApplicationsPrefixInOrder) {
  for (int i = 0; i < kPairs; ++i) {
    const std::pair a(Name(), Bytes());
    const std::pair b(Name(), Bytes());
    const auto key = StateKey({a.first, a.second});
    ASSERT_EQ(ParseStateKey(key.bytes).application, a.first);
    ASSERT_EQ(ParseStateKey(key.bytes).name, a.second);
    ASSERT_EQ(key.bytes < StateKey({b.first, b.second}).bytes, a < b);
    ASSERT_EQ(Holds(StateRange({b.first, b.second}), key),
              a.first == b.first && a.second.starts_with(b.second));
    ASSERT_TRUE(Holds(StateRange(), key));
  }
}

TEST_F(KeysTest, ALaneIsReadInOrderAndNoFurther) {
  for (int i = 0; i < kPairs; ++i) {
    const Slot a{Lane(), Number()};
    const Slot b{Lane(), Number()};
    ASSERT_EQ(ParseOutboxKey(OutboxKey(a).bytes), a);
    ASSERT_EQ(OutboxKey(a).bytes < OutboxKey(b).bytes, a < b);
    ASSERT_EQ(Holds(OutboxRange(b), OutboxKey(a)), a.lane == b.lane && a >= b);
    ASSERT_EQ(Holds(DroppableRange(b), DroppableKey(a)), a >= b);
  }
}

TEST_F(KeysTest, ALinesHoldsAndAnObstaclesTicketsAreItsOwn) {
  for (int i = 0; i < kPairs; ++i) {
    const Place a{LineId{Number()}, Number()};
    const Place b{LineId{Number()}, Number()};
    ASSERT_EQ(ParseHoldKey(HoldKey(a).bytes), a);
    ASSERT_EQ(Holds(HoldRange(b), HoldKey(a)), a.line == b.line && a >= b);

    const Obstacle own = AnyObstacle();
    const Obstacle other = AnyObstacle();
    const auto ticket = TicketKey(own, a.line);
    const bool same = own.SerializeAsString() == other.SerializeAsString();
    ASSERT_EQ(ParseLine(ticket.bytes), a.line);
    ASSERT_EQ(Holds(TicketRange(other, b.line), ticket), same && a.line >= b.line);
    ASSERT_EQ(Holds(TicketRangeAfter(other), ticket), ObstacleName(own) > ObstacleName(other));
  }
}

TEST_F(KeysTest, TimersAndRanksComeInOrder) {
  for (int i = 0; i < kPairs; ++i) {
    const Rank a{{SubscriptionId{Number()}, Number()}, InboxEntry::DELAYED, Number()};
    const Rank b{{SubscriptionId{Number()}, Number()}, InboxEntry::DELAYED, Number()};
    const Rank parsed = ParseRankKey(RankKey(a).bytes);
    ASSERT_EQ(std::tie(parsed.slot.subscription, parsed.slot.serial, parsed.state, parsed.rank),
              std::tie(a.slot.subscription, a.slot.serial, a.state, a.rank));
    ASSERT_EQ(Holds(RankRange(b.slot.subscription, b.state, b.rank), RankKey(a)),
              a.slot.subscription == b.slot.subscription && a.rank >= b.rank);
    ASSERT_FALSE(Holds(RankRange(a.slot.subscription, InboxEntry::READY, 0), RankKey(a)));

    const auto timer = TimerKey(Timer::kDelay, a.rank, a.slot.serial);
    ASSERT_EQ(ParseTimerStamp(timer.bytes), a.rank);
    ASSERT_EQ(Holds(TimerRange(Timer::kDelay, b.rank), timer), a.rank >= b.rank);
    ASSERT_FALSE(Holds(TimerRange(Timer::kExpiry), timer));
  }
}

// Two names that shared a key would make one message the duplicate of another.
TEST_F(KeysTest, NamesFromTheBrokerComeBackWhole) {
  for (int i = 0; i < kPairs; ++i) {
    const std::array parts = {Name(), Bytes(), Bytes(), Bytes()};
    const auto key = ConsumeKey({parts[0], parts[1], parts[2], parts[3]});
    const ConsumeName name = ParseConsumeKey(key.bytes);
    ASSERT_EQ(std::tie(name.application, name.queue, name.producer, name.id),
              std::tie(parts[0], parts[1], parts[2], parts[3]));

    const StrandName a{SubscriptionId{1}, static_cast<int64_t>(Number()), Bytes()};
    const StrandName b{SubscriptionId{1}, static_cast<int64_t>(Number()), Bytes()};
    const StrandName parsed = ParseStrandKey(StrandKey(a).bytes);
    ASSERT_EQ(std::tie(parsed.chain, parsed.run), std::tie(a.chain, a.run));
    ASSERT_EQ(Holds(StrandRange(b.subscription, b.chain), StrandKey(a)), a.chain == b.chain);
    ASSERT_EQ(Holds(GapRange(b, 0), GapKey(a, Number())), a.chain == b.chain && a.run == b.run);
  }
}

}  // namespace
}  // namespace rr::storage
