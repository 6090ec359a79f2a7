#include "tools/ctl/status_screen.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>

#include "base/text.h"
#include "tools/ctl/health.h"

namespace rr::ctl {
namespace {

// These keep it to one screen. --json has everything.
constexpr size_t kListedItems = 4;
constexpr size_t kLineBytes = 300;

std::string Line(std::string_view label, std::string_view text) {
  return fmt::format("{:<11} {}\n", label, Printable(text, kLineBytes));
}

template <class Items, class Show = std::identity>
std::string List(std::string_view label, const Items& items, Show show = {}) {
  std::string lines;
  size_t listed = 0;
  for (const auto& item : items) {
    if (listed == kListedItems) {
      return lines + Line("", fmt::format("and {} more", items.size() - listed));
    }
    lines += Line(listed++ == 0 ? label : "", show(item));
  }
  return lines;
}

std::string HealthLines(const api::StatusReply& status) {
  const std::vector<std::string> problems = Problems(status);
  return (problems.empty() ? Line("Healthy", "nothing needs an operator")
                           : List("Unhealthy", problems)) +
         '\n';
}

std::string LinkLines(const api::LinkStatus& link) {
  if (link.state() == api::LinkStatus::NO_BROKER) {
    return Line("Link", "no broker is set, so messages wait");
  }
  std::string lines =
      Line("Link", fmt::format("{} for {}, {}", api::LinkStatus::State_Name(link.state()),
                               FormatSeconds(link.state_seconds()), link.broker()));
  if (!link.last_error().empty()) lines += Line("Last error", link.last_error());
  return lines + Line("Traffic", fmt::format("{} sent, {} received", FormatSize(link.bytes_sent()),
                                             FormatSize(link.bytes_received())));
}

// Held and delayed messages do not go at the link's pace, so they are left out.
std::string Estimate(const api::StatusReply& status) {
  const api::OutboxStatus& outbox = status.outbox();
  const uint64_t waiting = outbox.held() + outbox.delayed();
  if (outbox.pending() <= waiting) return "all are held or delayed";
  const double rate = outbox.confirmed_per_second();
  if (status.link().state() != api::LinkStatus::UP) return "not draining";
  if (outbox.stalled_seconds() > 0) {
    return "no confirm for " + FormatSeconds(outbox.stalled_seconds());
  }
  if (rate <= 0) return "no recent confirms";
  const double seconds = std::min(static_cast<double>(outbox.pending() - waiting) / rate,
                                  std::chrono::duration<double>(kLongestDuration).count());
  return fmt::format("about {} to go at {:.{}f} a second{}",
                     FormatSeconds(static_cast<uint64_t>(std::ceil(seconds))), rate,
                     rate < 10 ? 1 : 0, waiting > 0 ? ", but for the held and delayed" : "");
}

std::string OutboxLines(const api::StatusReply& status) {
  const api::OutboxStatus& outbox = status.outbox();
  std::string lines = Line(
      "Outbox", fmt::format("{} pending ({} in flight, {} held, {} delayed), {} failed, {}",
                            outbox.pending(), outbox.in_flight(), outbox.held(), outbox.delayed(),
                            outbox.failed(), FormatSize(outbox.body_bytes())));
  if (outbox.pending() > 0) {
    const std::string oldest = outbox.has_oldest_age_seconds()
                                   ? "oldest " + FormatSeconds(outbox.oldest_age_seconds()) + "; "
                                   : "";
    lines += Line("Backlog", oldest + Estimate(status));
  }
  return lines + List("Refusing", outbox.refusals(), Describe) +
         Line("So far", fmt::format("{} confirmed, {} skipped, {} expired, {} dropped, {} replaced",
                                    outbox.confirmed(), outbox.skipped(), outbox.expired(),
                                    outbox.dropped(), outbox.replaced()));
}

std::string TopologyLines(const api::TopologyStatus& topology) {
  return (topology.pending() ? Line("Topology", "waiting to be declared") : "") +
         List("Topology", topology.errors());
}

std::string SubscriptionLines(const api::SubscriptionStatus& own) {
  return Line("Inbox", fmt::format("{} for {}: {}{}{}", own.queue(), own.application(),
                                   api::SubscriptionStatus::State_Name(own.state()),
                                   own.detail().empty() ? "" : ", ", own.detail())) +
         Line("", fmt::format("{} ready, {} held, {} leased, {} failed, {} of {}", own.ready(),
                              own.held(), own.leased(), own.failed(), FormatSize(own.bytes()),
                              FormatSize(own.max_bytes()))) +
         List("", own.gaps(), [](const api::SubscriptionStatus::Gap& gap) {
           return fmt::format("{} waits for {}, which has not come", gap.message_id(),
                              gap.waits_for());
         });
}

bool IsInTrouble(const api::SubscriptionStatus& own) {
  return own.failed() > 0 || !own.gaps().empty() || own.state() == api::SubscriptionStatus::FULL ||
         own.state() == api::SubscriptionStatus::WAITING;
}

std::string InboxLines(const api::InboxStatus& inbox) {
  // Those in trouble are the ones to keep on the screen.
  std::vector<api::SubscriptionStatus> all;
  std::ranges::copy_if(inbox.subscriptions(), std::back_inserter(all), IsInTrouble);
  std::ranges::remove_copy_if(inbox.subscriptions(), std::back_inserter(all), IsInTrouble);
  std::string lines;
  for (size_t i = 0; i < std::min(all.size(), kListedItems); ++i) {
    lines += SubscriptionLines(all[i]);
  }
  if (all.size() > kListedItems) {
    lines +=
        Line("Inbox", fmt::format("and {} more; in all {} ready, {} held, {} leased, {} failed",
                                  all.size() - kListedItems, inbox.ready(), inbox.held(),
                                  inbox.leased(), inbox.failed()));
  }
  if (const uint64_t reach = inbox.consume_records_reach_seconds(); reach > 0) {
    lines += Line("Duplicates", "recognised as far back as " + FormatSeconds(reach));
  }
  return lines;
}

std::string StoreLines(const api::StoreStatus& store) {
  if (store.max_bytes() == 0) return "";
  return Line(
      "Disk",
      fmt::format("{} of {} ({}%){}", FormatSize(store.bytes()), FormatSize(store.max_bytes()),
                  100 * store.bytes() / store.max_bytes(), store.full() ? ", full" : ""));
}

}  // namespace

std::string StatusScreen(const api::StatusReply& status) {
  return HealthLines(status) + LinkLines(status.link()) + OutboxLines(status) +
         TopologyLines(status.topology()) + InboxLines(status.inbox()) +
         StoreLines(status.store()) + List("Damage", status.damage());
}

std::string DrainProgress(const api::StatusReply& status) {
  // What is wrong with the inbox or the store's size does not hold up the outbox.
  api::StatusReply sending;
  *sending.mutable_link() = status.link();
  *sending.mutable_outbox() = status.outbox();
  const std::vector<std::string> problems = Problems(sending);
  return fmt::format("{} pending; {}{}", status.outbox().pending(), Estimate(status),
                     problems.empty() ? "" : "; " + problems.front());
}

}  // namespace rr::ctl
