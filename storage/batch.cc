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

void Batch::Change(Family family, std::string key, std::optional<std::string> value) {
  bytes_ += key.size() + (value ? value->size() : 0);
  overlay(family).insert_or_assign(std::move(key), std::move(value));
}

void Batch::Append(Slot slot, const OutboxRecord& message) {
  const std::string key = OutboxKey(slot).bytes;
  if (!message.replace_key().empty()) {
    return Change(Family::kOutbox, key, message.SerializeAsString());
  }
  message.SerializeToString(&scratch_);
  bytes_ += key.size() + scratch_.size();
  Fail(ToStatus(writes_->Put(engine().handle(Family::kOutbox), key, scratch_)));
}

absl::Status Batch::Write(Durability durability) {
  for (size_t i = 0; i < kFamilyNames.size(); ++i) {
    const auto family = static_cast<Family>(i);
    rocksdb::ColumnFamilyHandle* handle = engine().handle(family);
    for (const auto& [key, value] : overlay(family)) {
      if (value) {
        Fail(ToStatus(writes_->Put(handle, key, *value)));
      } else {
        engine().deletions.Add(family, key);
        // A message that is sent soon enough then never reaches a table, nor does its deletion.
        Fail(ToStatus(family == Family::kOutbox ? writes_->SingleDelete(handle, key)
                                                : writes_->Delete(handle, key)));
      }
    }
    overlay(family).clear();
  }
  engine().written_bytes += writes_->Count() > 0 ? writes_->GetDataSize() : 0;
  if (status().ok()) Fail(engine().Write(*writes_, durability == Durability::kSynced));
  if (std::exchange(bytes_, 0) > kMaxKeptBytes) {
    *writes_ = rocksdb::WriteBatch();
    std::string().swap(scratch_);
  }
  writes_->Clear();
  return status();
}

}  // namespace rr::storage
