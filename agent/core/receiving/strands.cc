#include "agent/core/receiving/strands.h"

#include <algorithm>
#include <utility>

#include "storage/message_id.h"

namespace rr {
namespace {

using storage::StrandMember;
using storage::StrandName;

// Bounds a walk through the ancestors, which a stranger's headers could make a circle.
constexpr int kMaxAncestors = 1000;

StrandName NameOf(const Entry& entry, std::string_view id) {
  return {entry.subscription->id(), entry.record.chain(), std::string(RunOf(id))};
}

StrandName NameOf(const Entry& entry) { return NameOf(entry, entry.record.id()); }

storage::Range<storage::StrandRecord> SiblingsOf(const StrandName& name) {
  return storage::StrandRange(name.subscription, name.chain);
}

StrandMember MemberOf(const Entry& entry) {
  StrandMember member;
  member.set_id(entry.record.id());
  member.set_position(entry.record.position());
  return member;
}

}  // namespace

std::optional<Strands::Strand> Strands::Find(StrandName name) {
  std::optional<storage::StrandRecord> record = turn_.batch.Get(storage::StrandKey(name));
  if (!record) return std::nullopt;
  return Strand{std::move(name), *std::move(record)};
}

std::optional<Strands::Strand> Strands::ParentOf(const Strand& strand) {
  if (strand.record.first_position() <= 1) return std::nullopt;
  if (strand.record.parent().empty()) return GuessParent(strand);
  return Find({strand.name.subscription, strand.name.chain, strand.record.parent()});
}

void Strands::Save(Strand& strand) {
  strand.record.set_stamp(storage::ToStored(turn_.now));
  turn_.batch.Put(storage::StrandKey(strand.name), strand.record);
}

Strands::Strand Strands::FindOrMake(StrandName name, uint64_t position) {
  constexpr size_t kRecordBytes = 80;
  std::optional<Strand> strand = Find(name);
  if (!strand) {
    retention_.List(storage::ExpiryPage::STRANDS, storage::StrandKey(name).bytes, kRecordBytes);
    strand = Strand{std::move(name)};
    strand->record.set_first_position(position);
    CatchUp(*strand);
  }
  strand->record.set_first_position(std::min(strand->record.first_position(), position));
  return *std::move(strand);
}

// A strand whose first message has not come is taken to follow the one that ends nearest below.
// That may be a clone's, which costs a wait or a needless `late`.
std::optional<Strands::Strand> Strands::GuessParent(const Strand& strand) {
  std::optional<Strand> parent;
  uint64_t nearest = 0;
  for (auto strands = turn_.batch.Scan(SiblingsOf(strand.name)); strands.Next();) {
    storage::StrandRecord record = strands.record();
    const uint64_t top = record.top().position();
    if (top >= strand.record.first_position() || top <= nearest) continue;
    nearest = top;
    parent = Strand{storage::ParseStrandKey(strands.key()), std::move(record)};
  }
  return parent;
}

// A new strand may lie in the hole below one that came earlier. It then takes what that one would
// have told its parent.
void Strands::CatchUp(Strand& strand) {
  const uint64_t position = strand.record.first_position();
  std::optional<storage::StrandRecord> child;
  uint64_t nearest_top = UINT64_MAX;
  for (auto strands = turn_.batch.Scan(SiblingsOf(strand.name)); strands.Next();) {
    storage::StrandRecord other = strands.record();
    const uint64_t top = other.top().position();
    if (top >= position) nearest_top = std::min(nearest_top, top);
    if (!other.parent().empty() || other.first_position() <= position) continue;
    if (!child || other.first_position() < child->first_position()) child = std::move(other);
  }
  if (!child || nearest_top < child->first_position()) return;
  strand.record.set_settled(std::min(child->settled(), child->first_position() - 1));
  strand.record.set_passed(std::min(child->passed(), child->first_position() - 1));
}

void Strands::Place(Entry& entry, const std::string& previous_id) {
  const uint64_t position = entry.record.position();
  const bool is_first = previous_id.empty() || position == 1;
  Strand strand = is_first ? FindOrMake(NameOf(entry), position)
                           : FindOrMake(NameOf(entry, previous_id), position - 1);
  if (strand.name.run != RunOf(entry.record.id())) {
    Save(strand);
    const std::string parent = strand.name.run;
    strand = FindOrMake(NameOf(entry), position);
    strand.record.set_parent(parent);
  }
  if (position > std::max(strand.record.top().position(), strand.record.passed())) {
    *entry.record.mutable_before_gap() =
        std::exchange(*strand.record.mutable_top(), MemberOf(entry));
    strand.record.set_producer(entry.record.producer());
  } else if (!FillGap(strand, entry)) {
    entry.record.set_late(true);
  }
  Save(strand);
}

bool Strands::FillGap(const Strand& strand, Entry& entry) {
  if (strand.record.open_gaps() == 0) return false;
  auto gaps = turn_.batch.Scan(storage::GapRange(strand.name, entry.record.position() + 1));
  std::optional<Entry> after =
      gaps.Next() ? inbox_.Find(*entry.subscription, gaps.record().serial()) : std::nullopt;
  if (!after || after->record.before_gap().position() >= entry.record.position()) return false;
  *entry.record.mutable_before_gap() =
      std::exchange(*after->record.mutable_before_gap(), MemberOf(entry));
  inbox_.Move(*after, after->state(), after->record.rank());
  return true;
}

std::vector<uint64_t> Strands::TakeMark(const Subscription& subscription,
                                        const Identity& identity) {
  std::vector<uint64_t> serials;
  uint64_t mark = identity.settled;
  std::optional<Strand> strand =
      Find({subscription.id(), identity.chain, std::string(RunOf(identity.id))});
  // Each step raises a strand's mark, so even a circle ends.
  for (; strand && strand->record.settled() < mark; strand = ParentOf(*strand)) {
    if (strand->record.open_gaps() > 0) {
      auto range = storage::GapRange(strand->name, strand->record.settled() + 2);
      range.end = storage::GapKey(strand->name, mark + 2).bytes;
      for (auto gaps = turn_.batch.Scan(std::move(range)); gaps.Next();) {
        serials.push_back(gaps.record().serial());
      }
    }
    // A guess costs a scan, so it is made only while the parent has something to learn.
    const bool parent_knows = strand->record.parent().empty() &&
                              strand->record.settled() + 1 >= strand->record.first_position();
    strand->record.set_settled(mark);
    Save(*strand);
    if (parent_knows) break;
    mark = std::min(mark, strand->record.first_position() - 1);
  }
  return serials;
}

bool Strands::IsPredecessorSettled(const Entry& entry) {
  const std::optional<Strand> strand = Find(NameOf(entry));
  return strand && entry.record.position() <= strand->record.settled() + 1;
}

void Strands::CountGap(const Entry& entry, int change) {
  if (std::optional<Strand> strand = Find(NameOf(entry))) {
    strand->record.set_open_gaps(strand->record.open_gaps() + change);
    Save(*strand);
  }
}

void Strands::OpenGap(const Entry& entry) {
  auto key = storage::GapKey(NameOf(entry), entry.record.position());
  if (!turn_.batch.Get(key)) CountGap(entry, +1);
  storage::GapRecord gap;
  gap.set_serial(entry.serial);
  turn_.batch.Put(std::move(key), gap);
}

void Strands::CloseGap(const Entry& entry) {
  auto key = storage::GapKey(NameOf(entry), entry.record.position());
  if (!turn_.batch.Get(key)) return;
  turn_.batch.Delete(std::move(key));
  CountGap(entry, -1);
}

std::string Strands::Pass(const Entry& entry) {
  std::string before = entry.record.before_gap().id();
  std::optional<Strand> strand = Find(NameOf(entry));
  uint64_t passed = entry.record.position() - 1;
  for (int steps = 0; strand && steps < kMaxAncestors; ++steps, strand = ParentOf(*strand)) {
    strand->record.set_passed(std::max(strand->record.passed(), passed));
    Save(*strand);
    if (steps > 0) before = strand->record.top().id();
    if (!before.empty()) break;
    // Beyond this, the parent's messages are on another fork.
    passed = std::min(passed, strand->record.first_position() - 1);
  }
  return before == entry.record.id() ? "" : before;
}

}  // namespace rr
