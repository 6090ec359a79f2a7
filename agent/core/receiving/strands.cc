#include "agent/core/receiving/strands.h"

#include <algorithm>
#include <utility>

#include "agent/core/message_id.h"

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
  if (strand.record.parent().empty()) return std::nullopt;
  return Find({strand.name.subscription, strand.name.chain, strand.record.parent()});
}

void Strands::Save(Strand& strand) {
  strand.record.set_stamp(storage::ToStored(turn_.now));
  turn_.batch.Put(storage::StrandKey(strand.name), strand.record);
}

Strands::Strand Strands::FindOrMake(StrandName name, uint64_t position, const std::string& parent) {
  constexpr size_t kRecordBytes = 80;
  std::optional<Strand> strand = Find(name);
  if (!strand) {
    retention_.List(storage::ExpiryPage::STRANDS, storage::StrandKey(name).bytes, kRecordBytes);
    strand = Strand{std::move(name)};
    strand->record.set_first_position(position);
    if (parent.empty()) strand->record.set_parent(GuessParent(strand->name, position));
  }
  if (!parent.empty()) strand->record.set_parent(parent);
  strand->record.set_first_position(std::min(strand->record.first_position(), position));
  return *std::move(strand);
}

// The strand's first message has not come, so its parent is taken to be the strand that ends
// nearest below. That may be a clone's, which costs a wait; no guess could cost the order.
std::string Strands::GuessParent(const StrandName& name, uint64_t position) {
  std::string parent;
  if (position == 1) return parent;
  uint64_t nearest = 0;
  for (auto strands = turn_.batch.Scan(storage::StrandRange(name.subscription, name.chain));
       strands.Next();) {
    const uint64_t top = strands.record().top().position();
    if (top >= position || top <= nearest) continue;
    nearest = top;
    parent = storage::ParseStrandKey(strands.key()).run;
  }
  return parent;
}

void Strands::Place(Entry& entry, const std::string& previous_id) {
  const uint64_t position = entry.record.position();
  std::string parent;
  if (!previous_id.empty() && RunOf(previous_id) != RunOf(entry.record.id())) {
    Strand before = FindOrMake(NameOf(entry, previous_id), position - 1, "");
    Save(before);
    parent = before.name.run;
  }
  Strand strand = FindOrMake(NameOf(entry), position, parent);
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
    strand->record.set_settled(mark);
    Save(*strand);
    if (strand->record.first_position() <= 1) break;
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
  for (int steps = 0; strand && steps < kMaxAncestors; ++steps, strand = ParentOf(*strand)) {
    strand->record.set_passed(std::max(strand->record.passed(), entry.record.position() - 1));
    Save(*strand);
    if (steps > 0) before = strand->record.top().id();
    if (!before.empty()) break;
  }
  return before == entry.record.id() ? "" : before;
}

}  // namespace rr
