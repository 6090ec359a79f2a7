// Typed reads of a store.
//
// A read that fails, or finds a record that does not parse, looks like an absent record and sets
// status() for good. So callers read freely and check once, before they act on what they learnt.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "storage/keys.h"
#include "storage/store.h"

namespace rr::storage {

class Reader;

// Walks a range in key order. It must not outlast a Batch::Write.
class RawCursor {
 public:
  RawCursor(RawCursor&&) noexcept;
  ~RawCursor();

  // Moves to the next record, or on the first call to the first. False at the end.
  bool Next();
  std::string_view key() const { return key_; }

 protected:
  RawCursor(Reader& reader, Family family, std::string begin, std::string end);
  void Parse(google::protobuf::MessageLite& record) const;

 private:
  struct Stored;

  Reader& reader_;
  Family family_;
  std::unique_ptr<Stored> stored_;
  bool started_ = false;
  std::string key_;
  std::string_view value_;
};

template <class Record>
class Cursor : public RawCursor {
 public:
  Cursor(Reader& reader, Range<Record> range)
      : RawCursor(reader, range.family, std::move(range.begin), std::move(range.end)) {}

  // Call before any change to the batch that is being read.
  Record record() const {
    Record record;
    Parse(record);
    return record;
  }
};

class Reader {
 public:
  explicit Reader(const Store& store) : engine_(*store.engine_) {}

  template <class Record>
  std::optional<Record> Get(const Key<Record>& key) {
    std::optional<Record> record(std::in_place);
    if (!Read(key.family, key.bytes, *record)) record.reset();
    return record;
  }

  template <class Record>
  Cursor<Record> Scan(Range<Record> range) {
    return {*this, std::move(range)};
  }

  const absl::Status& status() const { return status_; }

 protected:
  struct Change {
    // None for a deletion.
    std::optional<std::string> value;
    // The store is known not to have the key.
    bool is_new = false;
  };
  // What reads see in place of the store's records.
  using Overlay = absl::btree_map<std::string, Change>;

  Engine& engine() const { return engine_; }
  Overlay& overlay(Family family) { return overlays_[Index(family)]; }
  void Fail(absl::Status status) { status_.Update(std::move(status)); }

 private:
  friend class RawCursor;

  bool Read(Family family, const std::string& key, google::protobuf::MessageLite& record);
  bool Parse(Family family, std::string_view key, std::string_view value,
             google::protobuf::MessageLite& record);

  Engine& engine_;
  std::array<Overlay, kFamilyNames.size()> overlays_;
  absl::Status status_;
};

}  // namespace rr::storage
