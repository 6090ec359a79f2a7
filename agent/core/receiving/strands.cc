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

StrandName NameOf(const Entry& entry) {
  return {entry.subscription->id(), entry.record.chain(), std::string(RunOf(entry.record.id()))};
}

StrandName NameOf(const Subscription& subscription, const Identity& identity) {
  return {subscription.id(), identity.chain, std::string(RunOf(identity.id))};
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
  if (strand.record.parent().empty()) return std::nullopt;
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
  }
  strand->record.set_first_position(std::min(strand->record.first_position(), position));
  return *std::move(strand);
}

void Strands::Place(Entry& entry) {
  const uint64_t position = entry.record.position();
  Strand strand = FindOrMake(NameOf(entry), position);
  if (position > std::max(strand.record.top().position(), strand.record.passed())) {
    *entry.record.mutable_before_gap() =
        std::exchange(*strand.record.mutable_top(), MemberOf(entry));
    strand.record.set_producer(entry.record.producer());
  } else if (!FillGap(strand, entry)) {
    entry.record.set_late(true);
    // A clone's message may follow this one, and must not overtake those that are waiting.
    *entry.record.mutable_before_gap() = strand.record.top();
  }
  // Even if it fills a gap: the message that passed it may be a clone's, and not wait for that.
  if (position <= strand.record.passed()) entry.record.set_late(true);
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

std::vector<uint64_t> Strands::TakeLineage(const Subscription& subscription,
                                           const Identity& identity) {
  std::vector<uint64_t> freed;
  StrandName name = NameOf(subscription, identity);
  for (const auto& [run, position] : identity.lineage) {
    Strand child = FindOrMake(name, position + 1);
    name.run = run;
    if (!child.record.parent().empty()) continue;
    child.record.set_parent(run);
    Save(child);
    Strand parent = FindOrMake(name, position);
    Save(parent);
    // Marks may have come first.
    Settle(std::move(parent), std::min(child.record.settled(), position), freed);
  }
  return freed;
}

std::vector<uint64_t> Strands::TakeMark(const Subscription& subscription,
                                        const Identity& identity) {
  std::vector<uint64_t> freed;
  Settle(Find(NameOf(subscription, identity)), identity.settled, freed);
  return freed;
}

void Strands::Settle(std::optional<Strand> strand, uint64_t mark, std::vector<uint64_t>& freed) {
  // Each step raises a strand's mark, so even a circle ends.
  for (; strand && strand->record.settled() < mark; strand = ParentOf(*strand)) {
    if (strand->record.open_gaps() > 0) {
      auto range = storage::GapRange(strand->name, strand->record.settled() + 2);
      range.end = storage::GapKey(strand->name, mark + 2).bytes;
      for (auto gaps = turn_.batch.Scan(std::move(range)); gaps.Next();) {
        freed.push_back(gaps.record().serial());
      }
    }
    strand->record.set_settled(mark);
    Save(*strand);
    mark = std::min(mark, strand->record.first_position() - 1);
  }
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

// For a strand whose lineage has not come. It may be a clone's message, so it is only waited for:
// no mark passes to it.
std::string Strands::NearestBelow(const Strand& strand) {
  if (strand.record.first_position() == 1) return "";
  StrandMember nearest;
  auto siblings =
      turn_.batch.Scan(storage::StrandRange(strand.name.subscription, strand.name.chain));
  while (siblings.Next()) {
    const StrandMember top = siblings.record().top();
    if (top.position() < strand.record.first_position() && top.position() > nearest.position()) {
      nearest = top;
    }
  }
  return nearest.id();
}

std::string Strands::Pass(const Entry& entry) {
  std::string before = entry.record.before_gap().id();
  std::optional<Strand> strand = Find(NameOf(entry));
  uint64_t passed = entry.record.position() - 1;
  for (int steps = 0; strand && steps < kMaxAncestors; ++steps, strand = ParentOf(*strand)) {
    strand->record.set_passed(std::max(strand->record.passed(), passed));
    Save(*strand);
    if (steps > 0) before = strand->record.top().id();
    if (before.empty() && strand->record.parent().empty()) before = NearestBelow(*strand);
    if (!before.empty()) break;
    // Beyond this, the parent's messages are on another fork.
    passed = std::min(passed, strand->record.first_position() - 1);
  }
  return before == entry.record.id() ? "" : before;
}

}  // namespace rr
