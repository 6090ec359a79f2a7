#include "tests/sql/sample_store.h"

#include <glog/logging.h>

namespace rr::testing {

storage::OutboxRecord SampleStore::Message(uint64_t serial, const std::string& body) {
  storage::OutboxRecord message;
  message.set_id("m-" + std::to_string(serial));
  message.set_application("app");
  message.set_exchange("x");
  message.set_routing_key("k");
  message.set_body(body);
  message.set_wall_time(kSampleTime);
  return message;
}

void SampleStore::Send(uint64_t serial, const storage::OutboxRecord& message) {
  batch_.Append({0, serial}, message);
}

void SampleStore::Hold(uint64_t serial, uint32_t attempts, const std::string& error, bool failed) {
  storage::HoldRecord hold;
  hold.set_serial(serial);
  hold.set_attempts(attempts);
  hold.set_error(error);
  hold.set_failed(failed);
  batch_.Put(storage::HoldKey({storage::LineId{serial}, 1}), hold);
}

void SampleStore::Chain(uint64_t serial, storage::OutboxRecord& message, const std::string& group) {
  message.mutable_link()->set_group(group);
  storage::ChainRecord head;
  head.set_serial(serial);
  head.set_message_id(message.id());
  head.set_wall_time(message.wall_time());
  batch_.Put(storage::ChainKey({message.application(), group}), head);
}

void SampleStore::Consume(const storage::ConsumeName& name, int64_t wall_time,
                          storage::ConsumeRecord::State state) {
  storage::ConsumeRecord record;
  record.set_state(state);
  record.set_wall_time(wall_time);
  batch_.Put(storage::ConsumeKey(name), record);
}

void SampleStore::Receive(uint64_t serial, const storage::InboxRecord& message,
                          const storage::InboxEntry& entry) {
  const storage::InboxSlot slot{storage::SubscriptionId{1}, serial};
  storage::SubscriptionRecord subscription;
  subscription.set_application("app");
  subscription.set_queue("q");
  batch_.Put(storage::SubscriptionKey(slot.subscription), subscription);
  batch_.Put(storage::InboxKey(slot), message);
  batch_.Put(storage::EntryKey(slot), entry);
}

void SampleStore::Put(const storage::ScopedName& key, const std::string& value, uint64_t version) {
  storage::StateRecord record;
  record.set_value(value);
  record.set_version(version);
  batch_.Put(storage::StateKey(key), record);
}

std::vector<std::string> SampleStore::Export(std::vector<std::string> flags) {
  CHECK(batch_.Write(storage::Durability::kBuffered).ok());
  flags.insert(flags.begin(), {"export", "--data_dir=" + dir_.path()});
  return flags;
}

}  // namespace rr::testing
