#include "storage/rebuild.h"

#include "base/status.h"
#include "base/units.h"
#include "storage/expiry.h"

namespace rr::storage {
namespace {

template <class Record>
Range<Record> Only(const Key<Record>& key) {
  return {key.family, key.bytes, key.bytes + '\0'};
}

}  // namespace

absl::Status Rebuild::Run() {
  EachOld(Only(LedgerKey()), [&](const auto& /*key*/, const Ledger& old) { ledger = old; });
  if (!ledger.has_clock()) {
    losses.emplace_back("the counts are lost, so what is missing is unknown");
  }
  ledger.clear_expiring_bytes();
  ledger.mutable_expiring_bytes()->Resize(ExpiryPage::Kind_ARRAYSIZE, 0);
  ledger.set_last_number(FarBeyond(ledger.last_number()));

  CopyCommits();
  RebuildOutbox(*this);
  RebuildInbox(*this);
  PutPages();

  ledger.mutable_clock()->set_stamp(std::max(ledger.clock().stamp(), stamp_));
  batch.Put(LedgerKey(), ledger);
  RR_RETURN_IF_ERROR(wreck_.status());
  RR_RETURN_IF_ERROR(status_);
  return batch.Write(Durability::kSynced);
}

void Rebuild::CopyCommits() {
  uint64_t version = ledger.last_version();
  EachOld(Only(TopologyKey()), [&](const auto& key, const Topology& old) { batch.Put(key, old); });
  EachOld(StateRange(), [&](const auto& key, const StateRecord& old) {
    version = std::max(version, old.version());
    batch.Put(key, old);
  });
  EachOld(IdempotencyRange(), [&](const auto& key, const IdempotencyRecord& old) {
    version = std::max(version, old.version());
    PutExpiring(ExpiryPage::IDEMPOTENCY_KEYS, key, old);
  });
  ledger.set_last_version(FarBeyond(version));
}

void Rebuild::NoteMissing(std::string_view what, uint64_t claimed, uint64_t found) {
  if (found < claimed) {
    losses.push_back(fmt::format("{} of {} {} are missing", claimed - found, claimed, what));
  }
  if (found > claimed && claimed > 0) {
    losses.push_back(fmt::format("there are {} more {} than were counted, which may repeat",
                                 found - claimed, what));
  }
}

uint64_t Rebuild::NewNumber() {
  NoteNumber(ledger.last_number() + 1);
  return ledger.last_number();
}

// Records come in the order of their keys, so a page gathers an hour's and takes the latest stamp.
void Rebuild::List(ExpiryPage::Kind kind, const std::string& key, uint64_t stamp,
                   size_t value_bytes) {
  constexpr size_t kMaxOpenPages = 1024;
  Page& page = pages_[{kind, Duration(stamp) / std::chrono::hours(1)}];
  page.stamp = std::max(page.stamp, stamp);
  page.record.add_keys(key);
  page.record.set_bytes(page.record.bytes() + ExpiringBytes(key, value_bytes));
  if (page.record.keys_size() == kKeysPerExpiryPage || pages_.size() == kMaxOpenPages) PutPages();
}

void Rebuild::PutPages() {
  for (const auto& [name, page] : std::exchange(pages_, {})) {
    const ExpiryPage::Kind kind = name.first;
    batch.Put(ExpiryKey(kind, page.stamp, NewNumber()), page.record);
    ledger.set_expiring_bytes(kind, ledger.expiring_bytes(kind) + page.record.bytes());
  }
}

void Rebuild::WriteIfLarge() {
  if (batch.bytes() >= 256 * kKiB) Write();
}

}  // namespace rr::storage
