// A store that is filled record by record, so that a test chooses every byte and every time.
#pragma once

#include <string>
#include <vector>

#include "storage/batch.h"
#include "storage/inbox_keys.h"
#include "tests/support/temp_dir.h"

namespace rr::testing {

// 2023-11-14 22:13:20 UTC.
inline constexpr int64_t kSampleTime = 1'700'000'000;

class SampleStore {
 public:
  // From "app", with the id "m-<serial>".
  static storage::OutboxRecord Message(uint64_t serial, const std::string& body);

  void Send(uint64_t serial, const storage::OutboxRecord& message);
  void Hold(uint64_t serial, uint32_t attempts, const std::string& error, bool failed);
  // Makes the message the newest of the group.
  void Chain(uint64_t serial, storage::OutboxRecord& message, const std::string& group);
  void Confirm(uint64_t serial) { batch_.Delete(storage::OutboxKey({0, serial})); }
  void Consume(const storage::ConsumeName& name, int64_t wall_time = kSampleTime,
               storage::ConsumeRecord::State state = storage::ConsumeRecord::CONSUMED);
  // For "app", from the queue "q".
  void Receive(uint64_t serial, const storage::InboxRecord& message,
               const storage::InboxEntry& entry);
  void Put(const storage::ScopedName& key, const std::string& value, uint64_t version);
  storage::Batch& batch() { return batch_; }

  // Writes what has been added, and returns the arguments for rr-sql.
  std::vector<std::string> Export(std::vector<std::string> flags = {});

 private:
  TempDir dir_;
  storage::Store store_ = storage::Store::Open(dir_.path()).value();
  storage::Batch batch_{store_};
};

}  // namespace rr::testing
