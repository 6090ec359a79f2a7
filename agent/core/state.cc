#include "agent/core/state.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "agent/core/names.h"
#include "agent/protocol/payload.h"

namespace rr {
namespace {

using storage::StateRecord;

constexpr uint32_t kDefaultPageKeys = 1000;
// A page ends with the entry that takes it past this.
constexpr size_t kPageBytes = kMiB;

// Empty for a value that is not a counter.
using Counter = std::optional<int64_t>;

Counter ParseCounter(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? Counter(value) : std::nullopt;
}

MaybeError AddTo(Counter& counter, const std::string& key, const api::Write::Add& add) {
  if (!counter) {
    return MakeError(api::Error::CONDITION_FAILED,
                     "{} is not a counter: its value is not a whole decimal number", key);
  }
  const auto failure = [&](std::string_view outcome) {
    return MakeError(api::Error::CONDITION_FAILED, "{} is {}; adding {} {}", key, *counter,
                     add.delta(), outcome);
  };
  int64_t sum = 0;
  if (__builtin_add_overflow(*counter, add.delta(), &sum)) return failure("overflows 64 bits");
  if (add.has_min() && sum < add.min()) return failure(fmt::format("goes below {}", add.min()));
  if (add.has_max() && sum > add.max()) return failure(fmt::format("goes above {}", add.max()));
  counter = sum;
  return std::nullopt;
}

MaybeError CheckWrite(const api::Write& write) {
  RR_RETURN_IF_REFUSED(CheckKey(write.key()));
  if (write.kind_case() == api::Write::KIND_NOT_SET) {
    return InvalidArgument("the write to {} needs one of put, delete and add", write.key());
  }
  return CheckLimit("the value", Bytes(write.put()).size(), limits::kPayloadBytes);
}

// Returns the bytes that the entry adds.
size_t AddEntry(std::string_view key, StateRecord record, api::ScanReply& reply) {
  const size_t bytes = key.size() + record.value().size();
  api::ScanReply::Entry& entry = *reply.add_entries();
  entry.set_key(key.data(), key.size());
  entry.set_version(record.version());
  SetBytes(*entry.mutable_value(), std::move(*record.mutable_value()));
  return bytes;
}

}  // namespace

MaybeError State::Get(const api::Get& request, api::GetReply& reply) {
  RR_RETURN_IF_REFUSED(CheckKey(request.key()));
  if (std::optional<StateRecord> record = batch_.Get(KeyOf(request.key()))) {
    reply.set_found(true);
    reply.set_version(record->version());
    SetBytes(*reply.mutable_value(), std::move(*record->mutable_value()));
  }
  return std::nullopt;
}

MaybeError State::Scan(const api::Scan& request, api::ScanReply& reply) {
  if (request.keys().empty()) return ReadPage(request, reply);
  if (!request.prefix().empty() || !request.after().empty() || request.limit() != 0) {
    return InvalidArgument("a scan of keys takes no prefix, after or limit");
  }
  return ReadKeys(request, reply);
}

MaybeError State::ReadKeys(const api::Scan& request, api::ScanReply& reply) {
  RR_RETURN_IF_REFUSED(CheckLimit("the scan", request.keys_size(), limits::kOperations, "keys"));
  size_t bytes = 0;
  return CheckEach("keys", request.keys(), [&](const std::string& key) {
    RR_RETURN_IF_REFUSED(CheckKey(key));
    if (auto record = batch_.Get(KeyOf(key))) bytes += AddEntry(key, *std::move(record), reply);
    return CheckLimit("the reply", bytes, limits::kRequestBytes);
  });
}

MaybeError State::ReadPage(const api::Scan& request, api::ScanReply& reply) {
  RR_RETURN_IF_REFUSED(CheckLimit("the page", request.limit(), limits::kOperations, "keys"));
  RR_RETURN_IF_REFUSED(CheckLimit("prefix", request.prefix().size(), limits::kKeyBytes));
  RR_RETURN_IF_REFUSED(CheckLimit("after", request.after().size(), limits::kKeyBytes));
  auto range = storage::StateRange({application_, request.prefix()});
  range.begin = std::max(range.begin, KeyOf(request.after() + '\0').bytes);

  uint32_t room = request.limit() == 0 ? kDefaultPageKeys : request.limit();
  size_t bytes = 0;
  for (auto cursor = batch_.Scan(std::move(range)); cursor.Next(); --room) {
    if (room == 0 || bytes >= kPageBytes) {
      reply.set_next(reply.entries().rbegin()->key());
      break;
    }
    bytes += AddEntry(storage::ParseStateKey(cursor.key()).name, cursor.record(), reply);
  }
  return std::nullopt;
}

MaybeError State::Check(const api::Commit& commit, api::CommitReply& reply) {
  RR_RETURN_IF_REFUSED(CheckEach("writes", commit.writes(), CheckWrite));
  RR_RETURN_IF_REFUSED(CheckEach("require", commit.require(), [&](const api::Condition& condition) {
    return CheckCondition(condition);
  }));
  const bool has_add = std::any_of(commit.writes().begin(), commit.writes().end(),
                                   [](const api::Write& write) { return write.has_add(); });
  return has_add ? WorkOutAdds(commit, reply) : std::nullopt;
}

MaybeError State::CheckCondition(const api::Condition& condition) {
  RR_RETURN_IF_REFUSED(CheckKey(condition.key()));
  const std::optional<StateRecord> record = batch_.Get(KeyOf(condition.key()));
  const uint64_t version = record ? record->version() : 0;
  if (version == condition.version()) return std::nullopt;
  const auto describe = [](uint64_t version) {
    return version == 0 ? "absent" : fmt::format("at version {}", version);
  };
  return MakeError(api::Error::CONDITION_FAILED, "{} is {}, not {}", condition.key(),
                   describe(version), describe(condition.version()));
}

MaybeError State::WorkOutAdds(const api::Commit& commit, api::CommitReply& reply) {
  // The keys that this commit has written so far.
  absl::flat_hash_map<std::string_view, Counter> counters;
  return CheckEach("writes", commit.writes(), [&](const api::Write& write) -> MaybeError {
    const auto [entry, is_first] = counters.try_emplace(write.key(), 0);
    Counter& counter = entry->second;
    if (!write.has_add()) {
      counter = write.has_put() ? ParseCounter(Bytes(write.put())) : 0;
      return std::nullopt;
    }
    if (is_first) {
      if (const auto record = batch_.Get(KeyOf(write.key()))) {
        counter = ParseCounter(record->value());
      }
    }
    RR_RETURN_IF_REFUSED(AddTo(counter, write.key(), write.add()));
    reply.add_add_results(counter.value_or(0));
    return std::nullopt;
  });
}

void State::Apply(api::Commit& commit, const api::CommitReply& reply) {
  auto add_result = reply.add_results().begin();
  StateRecord record;
  record.set_version(reply.version());
  for (api::Write& write : *commit.mutable_writes()) {
    if (write.has_delete_()) {
      batch_.Delete(KeyOf(write.key()));
      continue;
    }
    record.set_value(write.has_add() ? std::to_string(*add_result++)
                                     : TakeBytes(*write.mutable_put()));
    batch_.Put(KeyOf(write.key()), record);
  }
}

}  // namespace rr
