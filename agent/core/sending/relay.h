// Decides what to publish, and what the broker's answers mean for the outbox.
//
// Two rules keep a chain in order, and its `settled` mark true:
//  - Its messages in flight are consecutive and take one route.
//  - Once one of them is held, so is every unsettled one that the lanes have passed, and they leave
//    through their line alone.
#pragma once

#include <optional>
#include <string>

#include "absl/container/btree_set.h"
#include "agent/core/receiving/fates.h"
#include "agent/core/sending/holds.h"
#include "agent/core/sending/introductions.h"
#include "agent/core/sending/lanes.h"
#include "agent/core/sending/obstacles.h"
#include "agent/core/sending/pace.h"
#include "agent/core/sending/trials.h"
#include "agent/core/sending/window.h"

namespace rr {

// The ways for a message to leave the outbox unsent.
enum class Fate : uint8_t { kSkipped, kExpired, kDropped, kReplaced };

class Relay {
 public:
  Relay(Turn& turn, Catalogue& catalogue, Fates& fates)
      : turn_(turn),
        catalogue_(catalogue),
        fates_(fates),
        lanes_(turn),
        holds_(turn),
        obstacles_(turn),
        introductions_(turn) {}

  void OnLinkUp(const LinkUp& event) { frame_max_ = event.frame_max; }
  void OnLinkDown() { LoseChannel(); }
  void OnChannelOpened(const ChannelOpened& event) { epoch_ = event.epoch; }
  void OnChannelClosed(const ChannelClosed& event);
  void OnReturned(const Returned& event);
  void OnConfirmed(const Confirmed& event);
  // The broker has been changed, so what it refused is worth trying at once.
  void ProbeNow() { obstacles_.OpenDue(/*early=*/true); }

  // Publishes what the window has room for, in a bounded number of steps. It reads only what has
  // been written, so the batch must hold no message yet.
  void Fill();
  Deadline NextDeadline() const;

  std::optional<Queued> Load(storage::Slot slot);
  bool IsInFlight(const Queued& queued) const;
  bool HasFailed(const Queued& queued);
  // Gives a failed message its attempts back.
  void Retry(const Queued& queued);
  // Takes a message that is not in flight out of the outbox, unsent.
  void GiveUp(const Queued& queued, Fate fate);
  // Keeps a new message back until its timer fires.
  void Delay(storage::Slot slot);
  // Ends a bounded number of delays and ttls.
  void FireTimers();

  size_t in_flight() const { return window_.size(); }
  bool has_obstacles() const { return obstacles_.any_closed(); }
  void Report(api::OutboxStatus& status);

 private:
  bool HasRoom();
  // Each deals with one message or line, and returns false if there is none.
  bool StepLanes();
  bool StepLines();

  bool CanFollow(const Window::Span& in_flight, const Queued& next) const;
  // False if the message must first wait for the window to empty.
  bool Send(Queued next, bool from_lane, std::string credit);
  Holds::Held Hold(const Queued& queued);
  void Wait(storage::LineId line, const storage::Obstacle& obstacle);

  void Accept(const InFlight& sent);
  void Refuse(const InFlight& sent, storage::Obstacle::Kind kind, const std::string& reason);
  void Refuse(const Queued& queued, const storage::Obstacle& obstacle, const std::string& reason);
  void LoseChannel();
  // Gives the message up if it has expired, or a newer one has its replace_key.
  bool GiveUpIfStale(const Queued& queued);
  // Has the line looked at soon, at no cost in memory.
  void Free(storage::LineId line);
  Duration OldestAge();

  Turn& turn_;
  Catalogue& catalogue_;
  Fates& fates_;
  Lanes lanes_;
  Holds holds_;
  Obstacles obstacles_;
  Introductions introductions_;
  Trials trials_;
  Window window_;
  Pace pace_;
  ConfirmRate rate_;
  // The last confirm, or the publish that ended a pause.
  Stamp last_progress_;

  std::optional<Epoch> epoch_;
  uint32_t frame_max_ = 0;
  // Lines that may have a message to send.
  absl::btree_set<storage::LineId> awake_;
  // Lines that had a message refused, and still have others in flight.
  absl::btree_set<storage::LineId> halted_;
  // Lines and lanes take turns, so that neither starves the other.
  bool lines_next_ = true;
  // The next message needs a trial, so nothing is sent until the window is empty.
  bool emptying_ = false;
  size_t bytes_read_ = 0;
  // The last Fill ran out of steps or bytes.
  bool unfinished_ = false;
};

}  // namespace rr
