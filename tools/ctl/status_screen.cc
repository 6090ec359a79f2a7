#include "tools/ctl/status_screen.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace rr::ctl {
namespace {

std::string Line(std::string_view label, std::string_view text) {
  return fmt::format("{:<11} {}\n", label, Printable(text));
}

std::string LinkLines(const api::LinkStatus& link) {
  if (link.state() == api::LinkStatus::NO_BROKER) {
    return Line("Link", "no broker is set, so messages wait");
  }
  std::string lines = Line("Link", api::LinkStatus::State_Name(link.state()) + " " + link.broker());
  if (!link.last_error().empty()) lines += Line("Last error", link.last_error());
  return lines;
}

std::string OutboxLines(const api::OutboxStatus& outbox) {
  std::string lines =
      Line("Outbox", fmt::format("{} pending ({} in flight, {} held), {} failed, {}",
                                 outbox.pending(), outbox.in_flight(), outbox.held(),
                                 outbox.failed(), FormatSize(outbox.body_bytes()))) +
      Line("Confirmed", std::to_string(outbox.confirmed()));
  for (const api::OutboxStatus::Refusal& refusal : outbox.refusals()) {
    const std::string key =
        refusal.has_routing_key() ? fmt::format(", routing key \"{}\"", refusal.routing_key()) : "";
    lines += Line("Refusing",
                  fmt::format("exchange \"{}\"{}: {}", refusal.exchange(), key, refusal.reason()));
  }
  return lines;
}

std::string TopologyLines(const api::TopologyStatus& topology) {
  std::string lines = topology.pending() ? Line("Topology", "waiting to be declared") : "";
  for (const std::string& error : topology.errors()) lines += Line("Topology", error);
  return lines;
}

std::string InboxLines(const api::InboxStatus& inbox) {
  std::string lines;
  for (const api::SubscriptionStatus& own : inbox.subscriptions()) {
    lines += Line("Inbox", fmt::format("{} for {}: {}{}{}", own.queue(), own.application(),
                                       api::SubscriptionStatus::State_Name(own.state()),
                                       own.detail().empty() ? "" : ", ", own.detail()));
    lines += Line("", fmt::format("{} ready, {} held, {} leased, {} failed, {} of {}", own.ready(),
                                  own.held(), own.leased(), own.failed(), FormatSize(own.bytes()),
                                  FormatSize(own.max_bytes())));
    for (const api::SubscriptionStatus::Gap& gap : own.gaps()) {
      lines += Line("", fmt::format("{} waits for {}, which has not come", gap.message_id(),
                                    gap.waits_for()));
    }
  }
  if (const uint64_t reach = inbox.consume_records_reach_seconds(); reach > 0) {
    lines += Line("Duplicates",
                  "recognised as far back as " + FormatDuration(std::chrono::seconds(reach)));
  }
  return lines;
}

}  // namespace

std::string StatusScreen(const api::StatusReply& status) {
  return LinkLines(status.link()) + OutboxLines(status.outbox()) +
         TopologyLines(status.topology()) + InboxLines(status.inbox());
}

}  // namespace rr::ctl
