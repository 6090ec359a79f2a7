#include "agent/core/space.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

namespace rr {
namespace {

using namespace std::chrono_literals;
using storage::Family;

// Percentages of the cap, for an ordinary claim. The reserve adds to each.
constexpr uint64_t kLivePercent = 68;
constexpr uint64_t kDirectoryPercent = 84;
constexpr uint64_t kReservePercent = 6;
constexpr uint64_t kPressedPercent = 76;

constexpr Duration kCheckDelay = 250ms;

uint64_t ReserveFor(Space::Claim claim) {
  return claim == Space::Claim::kReserve ? kReservePercent : 0;
}

}  // namespace

Space::Space(Turn& turn, const storage::Store& store, Subscriptions& subscriptions)
    : turn_(turn), subscriptions_(subscriptions), disk_(store) {
  Measure();
}

uint64_t Space::LiveBytesOf(Family family) const {
  if (family == Family::kOutbox) {
    const storage::OutboxCounts& outbox = turn_.ledger.outbox();
    return outbox.body_bytes() + outbox.messages() * storage::kMessageOverhead;
  }
  uint64_t bytes = 0;
  for (const auto& [id, subscription] : subscriptions_.all()) {
    bytes += subscription.record().bytes();
  }
  return bytes;
}

// Messages are counted exactly. Keys and records are taken at their size on the disk, since knowing
// what a put replaces would cost every commit a read.
uint64_t Space::LiveBytes() const {
  return LiveBytesOf(Family::kOutbox) + LiveBytesOf(Family::kInbox) + other_families_ +
         unmeasured_keys_;
}

void Space::Measure() {
  usage_ = disk_.Measure();
  other_families_ = disk_.BytesOf(Family::kState) + disk_.BytesOf(Family::kChains) +
                    disk_.BytesOf(Family::kHistory);
  written_before_ = disk_.written_bytes();
  measured_at_ = turn_.now;
  if (turn_.batch.empty()) unmeasured_keys_ = 0;
}

uint64_t Space::Room(Claim claim) const {
  const uint64_t limit = Percent(kLivePercent + ReserveFor(claim));
  return limit - std::min(limit, LiveBytes());
}

uint64_t Space::Shortfall(uint64_t bytes, Claim claim) {
  const uint64_t limit = Percent(kLivePercent + ReserveFor(claim));
  // Deleted keys count as live until they are compacted away.
  if (LiveBytes() + bytes > limit && HasDeadKeys(Family::kState)) {
    while (disk_.is_busy()) disk_.Wait();
    disk_.Reclaim(Family::kState);
    disk_.Wait();
    Measure();
  }
  return std::max(LiveBytes() + bytes, limit) - limit;
}

// For a while a write is in both the log and a table.
uint64_t Space::DiskNeededFor(uint64_t bytes) const {
  return 2 * (disk_.written_bytes() - written_before_ + turn_.batch.bytes() + bytes);
}

bool Space::FitsDirectory(uint64_t bytes, Claim claim) {
  const auto fits = [&] {
    return usage_.directory + DiskNeededFor(bytes) <=
           Percent(kDirectoryPercent + ReserveFor(claim));
  };
  if (fits()) return true;
  for (Measure(); !fits(); Measure()) {
    if (!disk_.Wait() && !Reclaim(Need::kUrgent)) break;
  }
  return fits();
}

// A file system that is filled to the brim cannot even take deletions.
MaybeError Space::CheckFileSystem(uint64_t bytes, Claim claim) {
  const auto fits = [&] {
    return DiskNeededFor(bytes) + (claim == Claim::kReserve ? 2 : 4) * disk_.unit() <= usage_.free;
  };
  if (!fits() && turn_.now > measured_at_) Measure();
  if (fits()) return std::nullopt;
  return NoteRefusal(MakeError(api::Error::STORE_FULL, "the file system has only {} free",
                               FormatSize(usage_.free)));
}

api::Error Space::Refuse() {
  return NoteRefusal(
      MakeError(api::Error::STORE_FULL,
                "the store has no room under --max_store_size={}; it has {} messages to send",
                FormatSize(turn_.options.max_store_bytes), turn_.ledger.outbox().messages()));
}

api::Error Space::NoteRefusal(api::Error error) {
  if (!std::exchange(refusing_, true)) {
    LOG_EVERY_T(WARNING, 60) << error.message();
  }
  check_at_ = Earlier(check_at_, turn_.now + kCheckDelay);
  return error;
}

void Space::OnAccepted(uint64_t key_bytes, Claim claim) {
  unmeasured_keys_ += key_bytes;
  if (claim == Claim::kOrdinary) refusing_ = false;
}

uint64_t Space::StateBytesOf(const std::string& application) const {
  return disk_.BytesOf(storage::StateRange({application, ""}));
}

void Space::Squeeze() {
  squeezed_ = true;
  check_at_ = Earlier(check_at_, turn_.now);
}

void Space::Advance() {
  const uint64_t unmeasured = disk_.written_bytes() - written_before_;
  if (unmeasured > 0) check_at_ = Earlier(check_at_, turn_.now + kCheckDelay);
  if (!turn_.IsDue(check_at_) && unmeasured < disk_.unit() / 2) return;
  const bool was_busy = disk_.is_busy();
  Measure();
  const bool pressed = refusing_ || usage_.directory >= Percent(kPressedPercent) ||
                       Room(Claim::kOrdinary) < disk_.unit();
  check_at_ = was_busy || Reclaim(pressed ? Need::kPressed : Need::kNone)
                  ? Deadline(turn_.now + kCheckDelay)
                  : std::nullopt;
}

bool Space::HasDeadKeys(Family family) const {
  return disk_.BytesOf(family) >= disk_.unit() && disk_.HasDeletions(family, 0.05);
}

bool Space::Reclaim(Need need) {
  const bool pressed = need != Need::kNone;
  for (const Family family : {Family::kOutbox, Family::kInbox}) {
    const uint64_t bytes = disk_.TableBytesOf(family);
    const uint64_t dead = bytes - std::min(bytes, LiveBytesOf(family));
    uint64_t worthwhile = bytes / 3;
    if (pressed) worthwhile = need == Need::kUrgent ? 0 : std::min(worthwhile, Percent(4));
    if (dead >= std::max(disk_.unit(), worthwhile) &&
        disk_.HasDeletions(family, pressed ? 0.01 : 0.1)) {
      disk_.Reclaim(family);
      return true;
    }
  }
  if (std::exchange(squeezed_, false) && disk_.HasDeletions(Family::kState, 0)) {
    disk_.Reclaim(Family::kState);
    return true;
  }
  for (const Family family : {Family::kState, Family::kChains, Family::kHistory}) {
    if (pressed && HasDeadKeys(family)) {
      disk_.Reclaim(family);
      return true;
    }
  }
  return false;
}

void Space::Report(api::StoreStatus& status) {
  if (turn_.now > measured_at_) Measure();
  status.set_bytes(usage_.directory);
  status.set_max_bytes(turn_.options.max_store_bytes);
  status.set_full(refusing_ &&
                  (Room(Claim::kOrdinary) < 2 * disk_.unit() || usage_.free < 5 * disk_.unit() ||
                   usage_.directory + 2 * disk_.unit() > Percent(kDirectoryPercent)));
}

}  // namespace rr
