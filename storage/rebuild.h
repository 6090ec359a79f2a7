// What the parts of a salvage share. Private to storage/.
//
// Only primary records are copied. All that can be worked out from them is, since a lost commit or
// block leaves the old counts and indexes wrong in ways that cannot be listed.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "storage/batch.h"
#include "storage/wreck.h"

namespace rr::storage {

class Rebuild {
 public:
  Rebuild(Wreck& wreck, Store& store) : batch(store), wreck_(wreck), store_(store) {}

  // Fills the store, which is new, and syncs it.
  absl::Status Run();

  // Visit the wreck's records, and the new store's. The latter sees all that was put before it.
  template <class Record, class Visit>
  void EachOld(const Range<Record>& range, Visit visit) {
    wreck_.Each(range, [&](const Key<Record>& key, Record& record) {
      if constexpr (requires { record.stamp(); }) stamp_ = std::max(stamp_, record.stamp());
      visit(key, record);
      WriteIfLarge();
    });
  }
  template <class Record, class Visit>
  void EachNew(const Range<Record>& range, Visit visit) {
    Write();
    Reader reader(store_);
    for (auto cursor = reader.Scan(range); cursor.Next(); WriteIfLarge()) {
      Record record = cursor.record();
      visit(Key<Record>{range.family, std::string(cursor.key())}, record);
    }
    status_.Update(reader.status());
  }

  // Puts the record, and lists it in an expiry page.
  template <class Record>
  void PutExpiring(ExpiryPage::Kind kind, const Key<Record>& key, const Record& record) {
    batch.Put(key, record);
    List(kind, key.bytes, record.stamp(), record.ByteSizeLong());
  }

  void NoteMissing(std::string_view what, uint64_t claimed, uint64_t found);
  void NoteNumber(uint64_t number) {
    ledger.set_last_number(std::max(ledger.last_number(), number));
  }
  uint64_t NewNumber();
  // A failure stays with the batch, and ends Run.
  void Write() { batch.Write(Durability::kBuffered).IgnoreError(); }

  Batch batch;
  Ledger ledger;
  std::vector<std::string> losses;

 private:
  struct Page {
    uint64_t stamp = 0;
    ExpiryPage record;
  };

  void CopyCommits();
  void List(ExpiryPage::Kind kind, const std::string& key, uint64_t stamp, size_t value_bytes);
  void PutPages();

  void WriteIfLarge();

  Wreck& wreck_;
  Store& store_;
  absl::Status status_;
  uint64_t stamp_ = 0;
  // By kind and hour.
  std::map<std::pair<ExpiryPage::Kind, uint64_t>, Page> pages_;
};

// Beyond any number that lost commits can have used after `last`.
constexpr uint64_t FarBeyond(uint64_t last) { return last + (uint64_t{1} << 32); }

void RebuildOutbox(Rebuild& rebuild);
void RebuildInbox(Rebuild& rebuild);

}  // namespace rr::storage
