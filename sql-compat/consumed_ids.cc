#include "sql-compat/consumed_ids.h"

#include <algorithm>

#include "absl/time/time.h"
#include "agent/protocol/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "sql-compat/batch_output.h"
#include "storage/inbox_keys.h"

namespace rr::sql {
namespace {

enum Place : uint8_t { kId, kProducer, kConsumer, kTime, kQueue };

absl::StatusOr<std::optional<int64_t>> ParseTime(const std::string& text) {
  if (text.empty() || text == "NULL" || text.starts_with("0000-00-00")) return std::nullopt;
  absl::Time time;
  if (absl::ParseTime("%Y-%m-%d %H:%M:%E*S", text, &time, nullptr)) {
    return absl::ToUnixSeconds(time);
  }
  return Invalid("create_time is \"{}\"; expected YYYY-MM-DD hh:mm:ss", Printable(text, 80));
}

// No application could say hello with any other name, so its records would never be looked up.
absl::Status CheckApplication(const std::string& name) {
  const size_t characters = std::ranges::count_if(name, [](char c) { return (c & 0xc0) != 0x80; });
  if (characters > 0 && characters <= limits::kNameCharacters && Printable(name) == name) {
    return absl::OkStatus();
  }
  return Invalid(
      "\"{}\" cannot name an application, which takes 1 to {} printable characters of UTF-8; give "
      "its name at the agent with --application",
      Printable(name, 120), limits::kNameCharacters);
}

absl::Status AddRow(const BatchRow& row, const std::string& queue, const std::string& application,
                    ConsumedIds& all) {
  if (row[kQueue] && row[kQueue] != queue) {
    ++all.of_other_queues;
    return absl::OkStatus();
  }
  const std::string consumer = row[kConsumer].value_or(application);
  const storage::ConsumeName name{application.empty() ? consumer : application, queue,
                                  *row[kProducer], *row[kId]};
  if (++all.consumers[consumer] == 1) {
    RR_RETURN_IF_ERROR(CheckApplication(std::string(name.application)));
  }
  // One consumer's records would make another drop messages that it has never applied.
  if (!application.empty() && all.consumers.size() > 1) {
    return Invalid("--application stands for one consumer, but the rows are of {} and {}",
                   all.consumers.begin()->first, all.consumers.rbegin()->first);
  }
  if (name.id.empty()) return Invalid("message_id is empty");
  if (std::max(name.id.size(), name.producer.size()) > limits::kKeyBytes) {
    return Invalid("message_id or produce_application has over {} bytes", limits::kKeyBytes);
  }
  const auto time = ParseTime(row[kTime].value_or(""));
  RR_RETURN_IF_ERROR(time.status());
  all.ids.push_back({storage::ConsumeKey(name).bytes, *time});
  all.ids.back().key.shrink_to_fit();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ConsumedIds> ReadConsumedIds(std::istream& input, const std::string& queue,
                                            const std::string& application) {
  ConsumedIds all;
  RR_RETURN_IF_ERROR(
      ReadBatchOutput(input,
                      {{"message_id"},
                       {"produce_application"},
                       {"consume_application", /*required=*/application.empty()},
                       {"create_time", /*required=*/false},
                       {"queue", /*required=*/false}},
                      [&](const BatchRow& row) { return AddRow(row, queue, application, all); }));
  if (all.ids.empty()) {
    return Invalid("every row names a queue other than {}", queue);
  }
  return all;
}

}  // namespace rr::sql
