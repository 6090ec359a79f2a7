// When to try again whatever the broker has refused.
//
// An obstacle is closed for a back-off, and then gets credit for one message: the probe. Each
// message that gets through earns credit for two more, and any refusal closes it again. It is
// forgotten once it has credit to spare and no line waiting.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "agent/core/turn.h"
#include "agent/protocol/api.pb.h"

namespace rr {

storage::Obstacle MakeObstacle(storage::Obstacle::Kind kind, storage::Slot slot,
                               const storage::OutboxRecord& message);

class Obstacles {
 public:
  // Beyond this many, obstacles are known only by their tickets, and take turns to be probed.
  static constexpr size_t kMaxKnown = 1024;

  struct Verdict {
    // What stands in the message's way, if anything.
    std::optional<storage::Obstacle> obstacle;
    bool has_credit = false;
  };

  explicit Obstacles(Turn& turn) : turn_(turn) {}

  bool any_closed() const { return next_opening_.has_value(); }

  Verdict Judge(storage::Slot slot, const storage::OutboxRecord& message) const;

  void Close(const storage::Obstacle& obstacle, const std::string& reason);
  // A line has begun to wait for the obstacle.
  void Enlist(const storage::Obstacle& obstacle, storage::LineId line);

  // A line has begun to wait for nothing.
  void Free(storage::LineId line);

  // `credit` is an ObstacleName, or empty.
  void Spend(const std::string& credit) { AddCredit(credit, -1); }
  // The message was lost with its channel.
  void Refund(const std::string& credit) { AddCredit(credit, +1); }
  // The message got past the obstacle.
  void Reward(const std::string& credit);

  // Gives credit to the obstacles whose back-off is over, or with `early` to all.
  void OpenDue(bool early = false);
  // A waiting line whose obstacle has credit.
  std::optional<storage::LineId> NextLine();
  Deadline NextDeadline() const { return Earlier(next_opening_, next_page_); }

  void Report(api::OutboxStatus& status) const;

 private:
  struct Known {
    storage::Obstacle obstacle;
    Backoff backoff;
    std::string reason;
    Deadline closed_until;
    int64_t credit = 0;
    // No line before this one is waiting.
    storage::LineId next_line{};
  };

  void AddCredit(const std::string& name, int64_t change);
  void LoadPage();

  Turn& turn_;
  std::map<std::string, Known> known_;
  std::set<std::string> with_credit_;
  Deadline next_opening_;
  // When to read more obstacles from the tickets, and after which. Due at once at the start.
  Deadline next_page_ = Stamp();
  std::optional<storage::Obstacle> page_end_;
};

}  // namespace rr
