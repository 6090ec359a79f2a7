// What a receiver knows of agents' chains: how far each has come, and where its holes are.
//
// A strand is the part of a chain that one run of the sender committed; the run is in the ids. A
// restart and a clone look alike from here, so each run gets its own strand, which names the one
// before it. Marks travel from a strand to its ancestors, and never sideways.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/core/receiving/identity.h"
#include "agent/core/receiving/inbox.h"

namespace rr {

class Strands {
 public:
  Strands(Turn& turn, Retention& retention, Inbox& inbox)
      : turn_(turn), retention_(retention), inbox_(inbox) {}

  // Notes a new message's position, and sets its `late` and its `before_gap`.
  void Place(Entry& entry);

  // Both return the messages whose missing predecessor is now known to be settled.
  std::vector<uint64_t> TakeLineage(const Subscription& subscription, const Identity& identity);
  std::vector<uint64_t> TakeMark(const Subscription& subscription, const Identity& identity);
  bool IsPredecessorSettled(const Entry& entry);

  void OpenGap(const Entry& entry);
  void CloseGap(const Entry& entry);
  // Notes that the entry goes ahead of its predecessor. Returns the id of the chain's nearest
  // earlier message that has come, if any.
  std::string Pass(const Entry& entry);

 private:
  struct Strand {
    storage::StrandName name;
    storage::StrandRecord record;
  };

  std::optional<Strand> Find(storage::StrandName name);
  std::optional<Strand> ParentOf(const Strand& strand);
  // `position` is known to be the strand's own.
  Strand FindOrMake(storage::StrandName name, uint64_t position);
  void Settle(std::optional<Strand> strand, uint64_t mark, std::vector<uint64_t>& freed);
  std::string NearestBelow(const Strand& strand);
  bool FillGap(const Strand& strand, Entry& entry);
  void CountGap(const Entry& entry, int change);
  void Save(Strand& strand);

  Turn& turn_;
  Retention& retention_;
  Inbox& inbox_;
};

}  // namespace rr
