#include "agent/core/receiving/subscriptions.h"

#include <algorithm>
#include <utility>

#include "agent/core/durations.h"
#include "agent/core/header_names.h"
#include "agent/core/names.h"
#include "agent/core/receiving/json_pointer.h"

namespace rr {
namespace {

using namespace std::chrono_literals;
using Settings = storage::SubscriptionRecord::Settings;

MaybeError ReadIdSource(const api::Subscribe& request, Settings& settings) {
  if (request.has_id_header()) {
    settings.set_id_header(request.id_header());
    return CheckBrokerName("id_header", request.id_header());
  }
  if (request.has_id_json_pointer()) {
    settings.set_id_json_pointer(request.id_json_pointer());
    if (IsJsonPointer(request.id_json_pointer())) {
      return CheckShortString("id_json_pointer", request.id_json_pointer());
    }
    return InvalidArgument("id_json_pointer is not a JSON pointer such as /id or /order/0/key");
  }
  if (request.id_property() == "correlation_id") {
    settings.set_id_is_correlation_id(true);
  } else if (request.has_id_property() && request.id_property() != "message_id") {
    return InvalidArgument("id_property must be message_id or correlation_id");
  }
  return std::nullopt;
}

MaybeError ReadSettings(const api::Subscribe& request, Settings& settings) {
  if (request.has_lease()) RR_RETURN_IF_REFUSED(CheckDuration("lease", request.lease(), 1ms));
  RR_RETURN_IF_REFUSED(CheckDuration("retry_delay", request.retry_delay()));
  RR_RETURN_IF_REFUSED(CheckDuration("gap_timeout", request.gap_timeout()));
  if (!api::Subscribe::OnGap_IsValid(request.on_gap())) return InvalidArgument("on_gap is unknown");
  settings.set_lease_ms((request.has_lease() ? ToDuration(request.lease()) : 30s).count());
  settings.set_retry_delay_ms(
      (request.has_retry_delay() ? ToDuration(request.retry_delay()) : 1s).count());
  if (request.has_gap_timeout()) {
    settings.set_gap_timeout_ms(ToDuration(request.gap_timeout()).count());
  }
  settings.set_hold_on_gap(request.on_gap() == api::Subscribe::HOLD);
  settings.set_max_attempts(request.max_attempts());
  settings.set_max_bytes(request.max_bytes());

  const auto header = [](const std::string& name, std::string_view usual, std::string& setting) {
    setting = name.empty() ? usual : name;
    return CheckShortString("a header's name", name);
  };
  RR_RETURN_IF_REFUSED(header(request.application_header(), headers::kApplication,
                              *settings.mutable_application_header()));
  RR_RETURN_IF_REFUSED(
      header(request.type_header(), headers::kType, *settings.mutable_type_header()));
  RR_RETURN_IF_REFUSED(header(request.previous_id_header(), headers::kPreviousId,
                              *settings.mutable_previous_id_header()));
  return ReadIdSource(request, settings);
}

}  // namespace

api::Error NotSubscribed(std::string_view application, std::string_view queue) {
  return MakeError(api::Error::NOT_FOUND, "{} is not subscribed to \"{}\"", application, queue);
}

Subscription::Subscription(storage::SubscriptionId id, storage::SubscriptionRecord record)
    : id_(id), record_(std::move(record)) {
  record_.mutable_counts()->Resize(storage::InboxEntry::State_ARRAYSIZE, 0);
}

Subscriptions::Subscriptions(Turn& turn) : turn_(turn) {
  for (auto cursor = turn.batch.Scan(storage::SubscriptionRange()); cursor.Next();) {
    const storage::SubscriptionId id = storage::ParseSubscriptionKey(cursor.key());
    all_.try_emplace(id, id, cursor.record());
  }
}

MaybeError Subscriptions::Subscribe(const std::string& application, const api::Subscribe& request) {
  Settings settings;
  RR_RETURN_IF_REFUSED(CheckBrokerName("queue", request.queue()));
  RR_RETURN_IF_REFUSED(ReadSettings(request, settings));
  RR_RETURN_IF_REFUSED(
      CheckLimit("max_bytes", request.max_bytes(), turn_.options.max_store_bytes / 4));
  for (const auto& [id, other] : all_) {
    const storage::SubscriptionRecord& record = other.record();
    if (record.queue() == request.queue() && record.application() != application &&
        !other.is_local() && !record.unsubscribed()) {
      return MakeError(api::Error::PERMISSION_DENIED,
                       "{} is subscribed to {}; bind a queue for each application",
                       record.application(), record.queue());
    }
  }
  Subscription* subscription = Find(application, request.queue());
  if (subscription == nullptr) {
    RR_RETURN_IF_REFUSED(
        CheckLimit("the agent", all_.size() + 1, limits::kSubscriptions, "subscriptions"));
    const storage::SubscriptionId id{turn_.NewNumber()};
    subscription = &all_.try_emplace(id, id, storage::SubscriptionRecord()).first->second;
  }
  storage::SubscriptionRecord& record = subscription->Change();
  record.set_application(application);
  record.set_queue(request.queue());
  record.set_unsubscribed(false);
  // The marks that were only noted are then acted on, with the next sign that it is safe.
  if (record.settings().hold_on_gap() && !settings.hold_on_gap()) record.set_marks_deferred(true);
  *record.mutable_settings() = std::move(settings);
  turn_.must_sync = true;
  return std::nullopt;
}

MaybeError Subscriptions::Unsubscribe(const std::string& application,
                                      const api::Unsubscribe& request) {
  Subscription* subscription = Find(application, request.queue());
  if (subscription == nullptr) return NotSubscribed(application, request.queue());
  subscription->Change().set_unsubscribed(true);
  turn_.must_sync = true;
  return std::nullopt;
}

Subscription* Subscriptions::Find(std::string_view application, std::string_view queue) {
  for (auto& [id, subscription] : all_) {
    const storage::SubscriptionRecord& record = subscription.record();
    if (record.queue() == queue && record.application() == application) return &subscription;
  }
  return nullptr;
}

Subscription* Subscriptions::Find(storage::SubscriptionId id) {
  const auto found = all_.find(id);
  return found == all_.end() ? nullptr : &found->second;
}

void Subscriptions::Flush() {
  for (auto next = all_.begin(); next != all_.end();) {
    auto& [id, subscription] = *next++;
    if (!std::exchange(subscription.changed_, false)) continue;
    if (subscription.record().unsubscribed() && subscription.record().bytes() == 0) {
      turn_.batch.Delete(storage::SubscriptionKey(id));
      all_.erase(std::prev(next));
    } else {
      turn_.batch.Put(storage::SubscriptionKey(id), subscription.record());
    }
  }
}

uint64_t Subscriptions::QuotaOf(const Subscription& subscription) const {
  const uint64_t own = subscription.settings().max_bytes();
  return own > 0 ? own : std::min<uint64_t>(64 * kMiB, turn_.options.max_store_bytes / 16);
}

uint32_t Subscriptions::MaxAttemptsOf(const Subscription& subscription) const {
  const uint32_t own = subscription.settings().max_attempts();
  return own > 0 ? own : turn_.options.max_attempts;
}

}  // namespace rr
