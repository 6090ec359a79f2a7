#include "agent/server/metrics.h"

#include <fmt/core.h>

#include <functional>

#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace rr {
namespace {

class Page {
 public:
  // A name that ends in _total is a counter's.
  Page& Family(std::string_view name, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP rr_{0} {1}\n# TYPE rr_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
    return *this;
  }
  Page& Sample(uint64_t value, const std::string& labels = "") {
    text_ += fmt::format("rr_{}{} {}\n", name_, labels.empty() ? "" : "{" + labels + "}", value);
    return *this;
  }
  std::string Take() { return std::move(text_); }

 private:
  std::string_view name_;
  std::string text_;
};

std::string Label(std::string_view name, std::string_view value) {
  return fmt::format("{}=\"{}\"", name,
                     absl::StrReplaceAll(Printable(value), {{"\\", "\\\\"}, {"\"", "\\\""}}));
}

void AddOutbox(const api::OutboxStatus& outbox, Page& page) {
  page.Family("outbox_pending_messages", "Not yet confirmed, and not failed.")
      .Sample(outbox.pending());
  page.Family("outbox_held_messages", "Refused, or behind one that is.").Sample(outbox.held());
  page.Family("outbox_failed_messages", "Waiting for an operator.").Sample(outbox.failed());
  page.Family("outbox_bytes", "Of bodies.").Sample(outbox.body_bytes());
  page.Family("outbox_oldest_age_seconds", "Of the oldest pending message.")
      .Sample(outbox.oldest_age_seconds());
  page.Family("outbox_stalled_seconds", "In flight without a confirm.")
      .Sample(outbox.stalled_seconds());
  page.Family("outbox_confirmed_total", "Messages that the broker took.")
      .Sample(outbox.confirmed());
  page.Family("outbox_given_up_total", "Messages that left unsent.")
      .Sample(outbox.skipped(), Label("reason", "skipped"))
      .Sample(outbox.expired(), Label("reason", "expired"))
      .Sample(outbox.dropped(), Label("reason", "dropped"))
      .Sample(outbox.replaced(), Label("reason", "replaced"));
}

void AddInbox(const api::InboxStatus& inbox, Page& page) {
  using Own = api::SubscriptionStatus;
  const auto add = [&](std::string_view name, std::string_view help, auto value) {
    page.Family(name, help);
    for (const Own& own : inbox.subscriptions()) {
      page.Sample(std::invoke(value, own),
                  Label("application", own.application()) + "," + Label("queue", own.queue()));
    }
  };
  add("inbox_consuming", "1 unless it waits for the broker or for room.",
      [](const Own& own) { return own.state() != Own::WAITING && own.state() != Own::FULL; });
  add("inbox_ready_messages", "Waiting for the application.", &Own::ready);
  add("inbox_held_messages", "Waiting for their predecessors.", &Own::held);
  add("inbox_leased_messages", "With the application.", &Own::leased);
  add("inbox_failed_messages", "Waiting for an operator.", &Own::failed);
  add("inbox_bytes", "Against the subscription's quota.", &Own::bytes);
  add("inbox_consumed_total", "Messages that took effect.", &Own::consumed);
  add("inbox_duplicates_total", "Copies that were dropped.", &Own::duplicates);
  add("inbox_not_deduplicated_total", "Messages with no id.", &Own::not_deduplicated);
  add("inbox_gaps_total", "Messages that went ahead of their predecessor.", &Own::gaps_passed);
}

}  // namespace

std::string FormatMetrics(const api::StatusReply& status) {
  Page page;
  const api::LinkStatus& link = status.link();
  page.Family("link_up", "1 if connected and not blocked.")
      .Sample(link.state() == api::LinkStatus::UP);
  page.Family("link_blocked", "1 during a broker's resource alarm.")
      .Sample(link.state() == api::LinkStatus::BLOCKED);
  page.Family("link_sent_bytes_total", "To the broker.").Sample(link.bytes_sent());
  page.Family("link_received_bytes_total", "From the broker.").Sample(link.bytes_received());
  page.Family("topology_errors", "Declarations that the broker refused.")
      .Sample(status.topology().errors_size());

  const api::StoreStatus& store = status.store();
  page.Family("store_bytes", "The data directory.").Sample(store.bytes());
  page.Family("store_max_bytes", "Its cap.").Sample(store.max_bytes());
  page.Family("store_full", "1 while commits get STORE_FULL.").Sample(store.full());
  page.Family("store_failed", "1 while nothing can be written.").Sample(!store.error().empty());
  page.Family("store_damage", "Reports of damage that are not cleared.")
      .Sample(status.damage_size());
  AddOutbox(status.outbox(), page);
  AddInbox(status.inbox(), page);
  return page.Take();
}

}  // namespace rr
