// The transaction: changes that reach the store together or not at all.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "storage/reader.h"

namespace rocksdb {
class WriteBatch;
}

namespace rr::storage {

enum class Durability : uint8_t {
  // On disk when Write returns.
  kSynced,
  // Survives the process at once, and a power cut after the next sync.
  kBuffered,
};

// Reads see the batch's own puts and deletes. A key that changes many times is written once.
class Batch : public Reader {
 public:
  explicit Batch(Store& store);
  ~Batch();

  template <class Record>
  void Put(Key<Record> key, const Record& record) {
    Set(key.family, std::move(key.bytes), {record.SerializeAsString()});
  }

  // A Put of a key that does not exist. If the batch deletes it again, neither is written.
  template <class Record>
  void Insert(Key<Record> key, const Record& record) {
    Set(key.family, std::move(key.bytes), {record.SerializeAsString(), /*is_new=*/true});
  }

  template <class Record>
  void Delete(Key<Record> key) {
    Set(key.family, std::move(key.bytes), {});
  }

  // An outbox message is appended once and deleted once, and never put. Reads see it only after
  // Write, unless it has a replace_key.
  void Append(Slot slot, const OutboxRecord& message);
  void Put(Key<OutboxRecord> key, const OutboxRecord& record) = delete;

  bool empty() const { return bytes_ == 0; }
  size_t bytes() const { return bytes_; }

  // Applies the changes and empties the batch. After a failed read it applies nothing. After a
  // failed write the outcome is unknown until the store is opened again.
  absl::Status Write(Durability durability);

 private:
  void Set(Family family, std::string&& key, Change change);
  void Encode(Family family);
  // Empties the overlay.
  void Remember(Family family);

  std::unique_ptr<rocksdb::WriteBatch> writes_;
  std::string scratch_;
  size_t bytes_ = 0;
};

}  // namespace rr::storage
