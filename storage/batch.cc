#include "storage/batch.h"

#include <rocksdb/write_batch.h>

#include "base/units.h"
#include "storage/engine.h"

namespace rr::storage {
namespace {

// Buffers are kept from batch to batch, unless one large commit has swollen them.
constexpr size_t kMaxKeptBytes = 2 * kMiB;

}  // namespace

Batch::Batch(Store& store) : Reader(store), writes_(std::make_unique<rocksdb::WriteBatch>()) {}
Batch::~Batch() = default;

void Batch::Set(Family family, std::string&& key, Change change) {
  bytes_ += key.size() + (change.value ? change.value->size() : 0);
  const auto [entry, is_first] = overlay(family).try_emplace(std::move(key));
  if (!is_first) change.is_new = entry->second.is_new;
  if (change.is_new && !change.value) {
    overlay(family).erase(entry);
  } else {
    entry->second = std::move(change);
  }
}

void Batch::Append(Slot slot, const OutboxRecord& message) {
  std::string key = OutboxKey(slot).bytes;
  if (!message.replace_key().empty()) {
    return Set(Family::kOutbox, std::move(key), {message.SerializeAsString()});
  }
  message.SerializeToString(&scratch_);
  bytes_ += key.size() + scratch_.size();
  Fail(ToStatus(writes_->Put(engine().handle(Family::kOutbox), key, scratch_)));
}

void Batch::Encode(Family family) {
  rocksdb::ColumnFamilyHandle* handle = engine().handle(family);
  for (const auto& [key, change] : overlay(family)) {
    if (change.value) {
      Fail(ToStatus(writes_->Put(handle, key, *change.value)));
    } else {
      engine().deletions.Add(family, key);
      // A message that is sent soon enough then never reaches a table, nor does its deletion.
      Fail(ToStatus(family == Family::kOutbox ? writes_->SingleDelete(handle, key)
                                              : writes_->Delete(handle, key)));
    }
  }
}

void Batch::Remember(Family family) {
  for (auto& [key, change] : overlay(family)) {
    // Most state is never read back, so it is remembered only once it has been.
    if (family == Family::kState && engine().recent.Find(family, key) == nullptr) continue;
    if (change.value && status().ok()) {
      engine().recent.Put(family, key, *std::move(change.value));
    } else {
      engine().recent.Erase(family, key);
    }
  }
  overlay(family).clear();
}

absl::Status Batch::Write(Durability durability) {
  for (const Family family : kFamilies) Encode(family);
  engine().written_bytes += writes_->Count() > 0 ? writes_->GetDataSize() : 0;
  if (status().ok()) Fail(engine().Write(*writes_, durability == Durability::kSynced));
  for (const Family family : kFamilies) Remember(family);
  if (std::exchange(bytes_, 0) > kMaxKeptBytes) {
    *writes_ = rocksdb::WriteBatch();
    std::string().swap(scratch_);
  }
  writes_->Clear();
  return status();
}

}  // namespace rr::storage
