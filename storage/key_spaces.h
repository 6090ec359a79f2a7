// How the families that hold several kinds of record are divided. Private to storage/.
#pragma once

#include <string>
#include <utility>

#include "storage/key_codec.h"
#include "storage/keys.h"

namespace rr::storage {

// A key's first byte. In the meta family, beside "ledger" and "topology":
inline constexpr char kSubscriptionTag = 's';
inline constexpr char kUsageTag = 'u';
// In chains:
inline constexpr char kChainTag = 'c';
inline constexpr char kHandoverTag = 'o';
inline constexpr char kHoldTag = 'h';
inline constexpr char kLineTag = 'l';
inline constexpr char kTicketTag = 't';
inline constexpr char kStrandTag = 's';
inline constexpr char kGapTag = 'g';
inline constexpr char kReplaceTag = 'r';
inline constexpr char kDroppableTag = 'p';
// And the two values of Timer.
// In inbox:
inline constexpr char kEntryTag = 'e';
inline constexpr char kMessageTag = 'm';
inline constexpr char kRankTag = 'r';
// In history:
inline constexpr char kConsumeTag = 'c';
inline constexpr char kIdempotencyTag = 'i';
inline constexpr char kExpiryTag = 'x';

template <class Record>
Range<Record> Prefixed(Family family, std::string prefix) {
  std::string end = PrefixEnd(prefix);
  return {family, std::move(prefix), std::move(end)};
}

template <class Record>
Range<Record> Tagged(Family family, char tag) {
  return Prefixed<Record>(family, std::string(1, tag));
}

// From `key` through the keys that differ from it only in their closing numbers.
template <class Record>
Range<Record> FromNumber(Key<Record> key, size_t numbers = 1) {
  std::string end = PrefixEnd(key.bytes.substr(0, key.bytes.size() - numbers * sizeof(uint64_t)));
  return {key.family, std::move(key.bytes), std::move(end)};
}

}  // namespace rr::storage
