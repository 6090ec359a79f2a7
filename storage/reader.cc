#include "storage/reader.h"

#include <fmt/core.h>

#include "absl/strings/escaping.h"
#include "storage/engine.h"

namespace rr::storage {

bool Reader::Read(Family family, const std::string& key, google::protobuf::MessageLite& record) {
  const Overlay& changes = overlay(family);
  if (const auto change = changes.find(key); change != changes.end()) {
    const std::optional<std::string>& value = change->second.value;
    return value && Parse(family, key, *value, record);
  }
  if (const std::string* recent = engine_.recent.Find(family, key)) {
    return Parse(family, key, *recent, record);
  }
  rocksdb::PinnableSlice value;
  const rocksdb::Status status = engine_.db->Get({}, engine_.handle(family), key, &value);
  if (!status.ok()) {
    if (!status.IsNotFound()) Fail(ToStatus(status));
    return false;
  }
  if (value.size() <= RecentRecords::kMaxValueBytes)
    engine_.recent.Put(family, key, value.ToString());
  return Parse(family, key, value.ToStringView(), record);
}

bool Reader::Parse(Family family, std::string_view key, std::string_view value,
                   google::protobuf::MessageLite& record) {
  if (record.ParseFromArray(value.data(), static_cast<int>(value.size()))) return true;
  Fail(absl::DataLossError(fmt::format("the record at \"{}\" in {} is not a {}",
                                       absl::CHexEscape(std::string(key)),
                                       kFamilyNames[Index(family)], record.GetTypeName())));
  return false;
}

// The part of a cursor that reads the store itself.
struct RawCursor::Stored {
  std::string end;
  rocksdb::Slice bound;
  std::unique_ptr<rocksdb::Iterator> iterator;
};

RawCursor::RawCursor(Reader& reader, Family family, std::string begin, std::string end)
    : reader_(reader),
      family_(family),
      stored_(std::make_unique<Stored>()),
      key_(std::move(begin)) {
  stored_->end = std::move(end);
  stored_->bound = stored_->end;
  rocksdb::ReadOptions options;
  // Without the bound, a seek would wade through the deletions of whatever follows the range.
  options.iterate_upper_bound = &stored_->bound;
  const Engine& engine = reader.engine();
  stored_->iterator.reset(engine.db->NewIterator(options, engine.handle(family)));
  stored_->iterator->Seek(key_);
}

RawCursor::RawCursor(RawCursor&&) noexcept = default;
RawCursor::~RawCursor() = default;

bool RawCursor::Next() {
  rocksdb::Iterator& stored = *stored_->iterator;
  const Reader::Overlay& changes = reader_.overlay(family_);
  while (true) {
    if (started_ && stored.Valid() && stored.key() == key_) stored.Next();
    if (!stored.Valid() && !stored.status().ok()) {
      reader_.Fail(ToStatus(stored.status()));
      return false;
    }
    // Looked up afresh at each step, so the batch may change while it is walked.
    const auto change = started_ ? changes.upper_bound(key_) : changes.lower_bound(key_);
    started_ = true;
    const bool change_is_next = change != changes.end() && change->first < stored_->end &&
                                (!stored.Valid() || stored.key().compare(change->first) >= 0);
    if (!change_is_next) break;
    key_ = change->first;
    if (const std::optional<std::string>& value = change->second.value) {
      value_ = *value;
      return true;
    }
  }
  if (!stored.Valid()) return false;
  key_ = stored.key().ToStringView();
  value_ = stored.value().ToStringView();
  return true;
}

void RawCursor::Parse(google::protobuf::MessageLite& record) const {
  reader_.Parse(family_, key_, value_, record);
}

}  // namespace rr::storage
