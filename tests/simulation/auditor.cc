#include "tests/simulation/auditor.h"

#include <fmt/core.h>
#include <glog/logging.h>

#include <utility>

#include "agent/core/durations.h"

namespace rr::testing {

void Auditor::Expect(bool holds, std::string_view id, std::string_view breach) {
  if (!holds) Note(breaches_.emplace_back(fmt::format("{}: {}", id, breach)));
}

void Auditor::Note(const std::string& line) {
  VLOG(1) << now_.count() << " ms: " << line;
  history_ += line + '\n';
}

void Auditor::OnCommitted(size_t agent, const std::string& id, const api::Message& message) {
  const auto [entry, is_new] = messages_.try_emplace(id, Message{id, message, now_});
  Expect(is_new, id, "the id was given twice");
  Message& own = entry->second;
  Sender& sender = senders_[agent];
  ++sender.committed;
  if (!message.group().empty()) {
    own.previous = std::exchange(sender.last_of_group[message.group()], &own);
    own.position = own.previous == nullptr ? 1 : own.previous->position + 1;
  }
  if (!message.replace_key().empty()) {
    Message* older = std::exchange(sender.last_with_key[message.replace_key()], &own);
    if (older != nullptr) older->superseded = true;
  }
  Note(fmt::format("{} commits {} at {} {}", agent, id, own.position, message.ShortDebugString()));
}

void Auditor::OnCloned(size_t original, size_t clone) {
  senders_[clone] = senders_[original];
  ++tally_["clones"];
  Note(fmt::format("{} is cloned as {}", original, clone));
}

void Auditor::OnPublished(size_t agent, const Publish& publish) {
  Message& message = messages_.at(publish.message.id());
  Note(fmt::format("{} publishes {} with mark {}", agent, message.id, publish.settled));
  Expect(now_ >= message.committed + ToDuration(message.sent.delay()), message.id,
         "published before its delay was over");
  Expect(!message.settled_by.contains(agent), message.id, "published after a mark had covered it");
  if (message.position == 0) return;

  Expect(publish.settled < message.position, message.id, "its mark covers itself");
  for (Message* earlier = message.previous; earlier != nullptr; earlier = earlier->previous) {
    if (earlier->position > publish.settled) continue;
    if (!earlier->settled_by.insert(agent).second) break;
    earlier->marked_before_enqueued |= !earlier->enqueued;
  }
}

void Auditor::OnEvent(size_t agent, const api::Delivery& event) {
  using Event = api::Delivery::Event;
  Message& message = messages_.at(event.message_id());
  const Event::Kind kind = event.event().kind();
  Note(fmt::format("{} hears that {} is {}", agent, message.id, Event::Kind_Name(kind)));
  ++tally_[Event::Kind_Name(kind)];
  if (kind == Event::FAILED) {
    const uint32_t own_limit = message.sent.max_attempts();
    Expect(
        ++message.failures[agent] * (own_limit > 0 ? own_limit : kMaxAttempts) <= message.refusals,
        message.id, "failed with more attempts than the broker refused");
    return;
  }
  message.given_up = true;
  const bool overdue =
      message.sent.has_ttl() && now_ >= message.committed + ToDuration(message.sent.ttl());
  Expect(kind == Event::SKIPPED || overdue, message.id, "given up before its ttl ran out");
}

void Auditor::OnDelivered(const std::string& queue, const api::Delivery& delivery) {
  Message& message = messages_.at(delivery.message_id());
  Expect(queue == message.queue() && delivery.body().text() == message.sent.body().text(),
         message.id, "delivered with another body, or from another queue");
  Expect(delivery.attempt() <= ++message.deliveries, message.id,
         "lost an attempt without being delivered");
}

void Auditor::OnConsumed(const api::Delivery& delivery) {
  Message& message = messages_.at(delivery.message_id());
  Note(fmt::format("{} is consumed{}{}", message.id, delivery.gap() ? " gap" : "",
                   delivery.late() ? " late" : ""));
  Expect(!message.consumed && !message.skipped, message.id, "took effect twice");
  message.consumed = true;
  message.gap = delivery.gap();
  message.late = delivery.late();
  ++tally_[message.late ? "late" : (message.gap ? "gap" : "in order")];
  Expect(message.late || !message.overtaken, message.id, "was overtaken, and is not marked late");

  const Message* previous = message.previous;
  Expect(previous == nullptr || message.gap || message.late ||
             (previous->consumed && previous->queue() == message.queue()),
         message.id, "went ahead of its predecessor, and is not marked gap");
  if (!message.late) Overtake(message);
}

void Auditor::Overtake(const Message& message) {
  for (Message* earlier = message.previous; earlier != nullptr; earlier = earlier->previous) {
    earlier->overtaken |= earlier->queue() == message.queue();
  }
}

void Auditor::OnSkippedInInbox(const std::string& id) {
  Note(id + " is skipped in the inbox");
  ++tally_["skipped in an inbox"];
  messages_.at(id).skipped = true;
}

void Auditor::CheckOutbox(size_t agent, const api::OutboxStatus& outbox) {
  Expect(outbox.confirmed() + outbox.skipped() + outbox.expired() + outbox.replaced() ==
             senders_[agent].committed,
         fmt::format("agent {}", agent), "its counts do not add up to what it committed");
}

void Auditor::CheckMessage(const Message& message) {
  const std::string& id = message.id;
  Expect(message.enqueued || message.given_up || message.superseded, id,
         "left the outbox unconfirmed, and by no rule");
  Expect(!message.enqueued || message.consumed || message.skipped, id,
         "reached its queue, but never its application");
  Expect(!message.marked_before_enqueued || message.given_up, id,
         "a mark covered it before it was settled");
  Expect(!message.late || message.given_up, id, "marked late, though it was never given up");
  const Message* previous = message.previous;
  const bool lost = previous != nullptr && (previous->given_up || previous->skipped ||
                                            previous->queue() != message.queue());
  Expect(!message.gap || lost, id, "marked gap, though nothing was lost");
}

void Auditor::CheckMessages(int64_t sum_of_balances) {
  int64_t written_off = 0;
  for (const auto& [id, message] : messages_) {
    CheckMessage(message);
    if (!message.enqueued || message.skipped) written_off += std::stoll(message.sent.body().text());
  }
  Expect(sum_of_balances + written_off == 0, "the bank", "money is not conserved");
}

}  // namespace rr::testing
