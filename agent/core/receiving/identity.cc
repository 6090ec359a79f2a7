#include "agent/core/receiving/identity.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "agent/core/header_names.h"
#include "agent/core/receiving/json_pointer.h"
#include "agent/protocol/limits.h"
#include "storage/message_id.h"

namespace rr {
namespace {

using storage::Field;
using Settings = storage::SubscriptionRecord::Settings;

class Headers {
 public:
  explicit Headers(storage::InboxRecord& message)
      : entries_(*message.mutable_properties()->mutable_headers()->mutable_entries()) {}

  // A number counts as its digits.
  std::string Text(std::string_view name) const {
    const auto entry = Find(name);
    if (entry == entries_.end()) return "";
    const Field& field = entry->value();
    return field.has_integer() ? std::to_string(field.integer()) : field.text() + field.binary();
  }

  std::string TakeText(std::string_view name) {
    std::string text = Text(name);
    if (!text.empty()) entries_.erase(Find(name));
    return text;
  }

  std::optional<int64_t> TakeInteger(std::string_view name) {
    const auto entry = Find(name);
    if (entry == entries_.end() || !entry->value().has_integer()) return std::nullopt;
    const int64_t value = entry->value().integer();
    entries_.erase(entry);
    return value;
  }

 private:
  using Entries = google::protobuf::RepeatedPtrField<storage::Table::Entry>;

  Entries::const_iterator Find(std::string_view name) const {
    return std::find_if(entries_.cbegin(), entries_.cend(),
                        [&](const storage::Table::Entry& entry) { return entry.name() == name; });
  }

  Entries& entries_;
};

std::string IdOf(const Settings& settings, const storage::InboxRecord& message,
                 const Headers& headers) {
  if (settings.has_id_is_correlation_id()) return message.properties().correlation_id();
  if (settings.has_id_header()) return headers.Text(settings.id_header());
  if (settings.has_id_json_pointer()) return FindInJson(message.body(), settings.id_json_pointer());
  return message.message_id();
}

Lineage LineageOf(const Identity& identity, const std::string& header) {
  if (!header.empty()) return ParseLineage(header, identity.position);
  const std::string_view run = RunOf(identity.previous_id);
  if (identity.position == 1 || run.empty() || run == RunOf(identity.id)) return {};
  return {{std::string(run), identity.position - 1}};
}

}  // namespace

Identity Identify(const Settings& settings, storage::InboxRecord& message) {
  Headers headers(message);
  Identity identity{.id = IdOf(settings, message, headers),
                    .producer = headers.TakeText(settings.application_header()),
                    .group = headers.TakeText(headers::kGroup)};
  const bool is_plain = headers.TakeText(settings.type_header()) == "0";
  if (!is_plain) identity.previous_id = headers.TakeText(settings.previous_id_header());

  const std::optional<int64_t> chain = headers.TakeInteger(headers::kChain);
  const int64_t position = headers.TakeInteger(headers::kPosition).value_or(0);
  const int64_t settled = headers.TakeInteger(headers::kSettled).value_or(0);
  if (chain && settled >= 0 && position > settled && !message.message_id().empty()) {
    // The chain is linked by this id, wherever the subscription looks for other senders'.
    identity.id = message.message_id();
    identity.chain = *chain;
    identity.position = position;
    identity.settled = settled;
    identity.lineage = LineageOf(identity, headers.TakeText(headers::kLineage));
  }
  if (identity.previous_id == identity.id) identity.previous_id.clear();

  const size_t longest = std::max({identity.id.size(), identity.producer.size(),
                                   identity.group.size(), identity.previous_id.size()});
  if (longest <= limits::kKeyBytes) return identity;
  return {.fault = fmt::format("an id or a name in it has {} bytes; the limit is {}", longest,
                               limits::kKeyBytes)};
}

}  // namespace rr
