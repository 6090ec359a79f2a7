#include "tools/ctl/health.h"

#include <fmt/core.h>

#include "tools/ctl/console.h"

namespace rr::ctl {
namespace {

using Lines = std::vector<std::string>;
using std::chrono::seconds;

void CheckStore(const api::StatusReply& status, Lines& problems) {
  if (!status.store().error().empty()) {
    problems.push_back("the store cannot be written: " + status.store().error());
  }
  if (status.store().full()) {
    problems.emplace_back("the store is full, so new messages are refused");
  }
  if (!status.damage().empty()) {
    problems.emplace_back(
        "damage was found in the store; once it is dealt with, rr-ctl damage clear");
  }
}

void CheckLink(const api::StatusReply& status, Duration max_stall, Lines& problems) {
  const api::LinkStatus& link = status.link();
  const std::string cause = link.last_error().empty() ? "" : ": " + link.last_error();
  const uint64_t stalled = status.outbox().stalled_seconds();
  if (link.state() == api::LinkStatus::NO_BROKER) {
    problems.emplace_back("no broker is set; start the agent with --broker");
  } else if (link.state() == api::LinkStatus::BLOCKED) {
    problems.push_back("the broker has blocked the link" + cause);
  } else if (link.state() != api::LinkStatus::UP) {
    problems.push_back("the link is down" + cause);
  } else if (stalled > 0 && seconds(stalled) >= max_stall) {
    problems.push_back("the link is up, but the broker has confirmed nothing for " +
                       FormatSeconds(stalled));
  }
  if (!status.topology().errors().empty()) {
    problems.push_back("a declaration failed: " + status.topology().errors(0));
  }
}

void CheckOutbox(const api::OutboxStatus& outbox, std::optional<Duration> max_age,
                 Lines& problems) {
  if (!outbox.refusals().empty()) {
    problems.push_back("the broker refuses " + Describe(outbox.refusals(0)));
  }
  if (outbox.failed() > 0) {
    problems.push_back(Counted(outbox.failed(), "outgoing message") +
                       " failed; see rr-dump outbox --state=failed");
  }
  if (max_age && seconds(outbox.oldest_age_seconds()) > *max_age) {
    problems.push_back("a message has waited to be sent for " +
                       FormatSeconds(outbox.oldest_age_seconds()));
  }
}

void CheckInbox(const api::StatusReply& status, Lines& problems) {
  if (status.inbox().failed() > 0) {
    problems.push_back(Counted(status.inbox().failed(), "incoming message") +
                       " failed; see rr-dump inbox --state=failed");
  }
  // Without the link every subscription waits, and that has been said.
  const bool linked = status.link().state() == api::LinkStatus::UP;
  for (const api::SubscriptionStatus& own : status.inbox().subscriptions()) {
    if (own.state() == api::SubscriptionStatus::FULL) {
      problems.push_back(fmt::format("{}'s inbox for {} is full", own.application(), own.queue()));
    } else if (own.state() == api::SubscriptionStatus::WAITING && linked) {
      problems.push_back(fmt::format("{} is not being consumed: {}", own.queue(), own.detail()));
    }
  }
}

}  // namespace

std::vector<std::string> Problems(const api::StatusReply& status, const Tolerance& tolerance) {
  Lines problems;
  CheckStore(status, problems);
  CheckLink(status, tolerance.max_stall, problems);
  CheckOutbox(status.outbox(), tolerance.max_age, problems);
  CheckInbox(status, problems);
  return problems;
}

std::string FormatSeconds(uint64_t seconds) {
  return seconds == 0 ? "0s" : FormatDuration(std::chrono::seconds(seconds));
}

std::string Describe(const api::OutboxStatus::Refusal& refusal) {
  const std::string key =
      refusal.has_routing_key() ? fmt::format(", routing key \"{}\"", refusal.routing_key()) : "";
  return fmt::format("exchange \"{}\"{}: {}", refusal.exchange(), key, refusal.reason());
}

}  // namespace rr::ctl
