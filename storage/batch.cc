#include "storage/batch.h"

#include <rocksdb/write_batch.h>

#include "base/units.h"
#include "storage/engine.h"

namespace rr::storage {
namespace {

// Buffers are kept from batch to batch, unless one large commit has swollen them.
constexpr size_t kMaxKeptBytes = 2 * kMiB;

// Notes in the log that all before it is synced: see recovery.h. The commit is safe whether or not
// this works, and a failure shows at the next write.
void Seal(rocksdb::DB& db) {
  rocksdb::WriteBatch nothing;
  db.Write({}, &nothing).PermitUncheckedError();
}

}  // namespace

Batch::Batch(Store& store) : Reader(store), writes_(std::make_unique<rocksdb::WriteBatch>()) {}
Batch::~Batch() = default;

void Batch::Change(Family family, std::string key, std::optional<std::string> value) {
  bytes_ += key.size() + (value ? value->size() : 0);
  overlay(family).insert_or_assign(std::move(key), std::move(value));
}

void Batch::Append(Slot slot, const OutboxRecord& message) {
  const std::string key = OutboxKey(slot).bytes;
  if (!message.replace_key().empty())
    return Change(Family::kOutbox, key, message.SerializeAsString());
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
  if (status().ok()) {
    rocksdb::WriteOptions options;
    options.sync = durability == Durability::kSynced;
    // An empty batch in the log is a seal, so none may go there before the sync.
    if (writes_->Count() > 0) {
      Fail(ToStatus(engine().db->Write(options, writes_.get())));
    } else if (options.sync) {
      Fail(ToStatus(engine().db->SyncWAL()));
    }
    if (options.sync && status().ok()) Seal(*engine().db);
  }
  engine().written_bytes += writes_->GetDataSize();
  if (std::exchange(bytes_, 0) > kMaxKeptBytes) {
    *writes_ = rocksdb::WriteBatch();
    std::string().swap(scratch_);
  }
  writes_->Clear();
  return status();
}

}  // namespace rr::storage
