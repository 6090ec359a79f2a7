// The promises, checked against what the applications and the broker saw. It never looks inside
// a core, and knows nothing of which faults were injected.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/core/link_messages.h"
#include "agent/protocol/api.pb.h"
#include "base/units.h"

namespace rr::testing {

class Auditor {
 public:
  // For a message that is itself at fault.
  static constexpr uint32_t kMaxAttempts = 2;

  void Advance(Duration time) { now_ += time; }

  // Agents are numbered from 0.
  void OnCommitted(size_t agent, const std::string& id, const api::Message& message);
  void OnCloned(size_t original, size_t clone);
  void OnEvent(size_t agent, const api::Delivery& event);
  void OnDelivered(const std::string& queue, const api::Delivery& delivery);
  void OnConsumed(const api::Delivery& delivery);
  void OnSkippedInInbox(const std::string& id);

  void OnPublished(size_t agent, const Publish& publish);
  void OnEnqueued(const std::string& id) { messages_.at(id).enqueued = true; }
  void OnRefused(const std::string& id) { ++messages_.at(id).refusals; }

  // These are for when everything has drained.
  void CheckOutbox(size_t agent, const api::OutboxStatus& outbox);
  void CheckMessages(int64_t sum_of_balances);

  void Expect(bool holds, std::string_view id, std::string_view breach);
  const std::vector<std::string>& breaches() const { return breaches_; }
  // Everything that was published or consumed, in order.
  const std::string& history() const { return history_; }
  // How often each rare thing happened.
  const std::map<std::string, uint64_t>& tally() const { return tally_; }

 private:
  struct Message {
    std::string id;
    api::Message sent;
    Duration committed{};
    // Of its group. Clones make a tree of it.
    Message* previous = nullptr;
    uint64_t position = 0;

    uint32_t refusals = 0;
    std::map<size_t, uint32_t> failures;
    // The agents whose marks have covered it.
    std::set<size_t> settled_by;
    bool marked_before_enqueued = false;
    bool enqueued = false;
    bool given_up = false;
    bool superseded = false;

    uint32_t deliveries = 0;
    bool consumed = false;
    bool skipped = false;
    bool overtaken = false;
    bool gap = false;
    bool late = false;

    const std::string& queue() const { return sent.routing_key(); }
  };

  struct Sender {
    uint64_t committed = 0;
    std::map<std::string, Message*> last_of_group;
    std::map<std::string, Message*> last_with_key;
  };

  static void Overtake(const Message& message);
  void CheckMessage(const Message& message);
  void Note(const std::string& line);

  Duration now_{};
  std::map<std::string, Message> messages_;
  std::map<size_t, Sender> senders_;
  std::vector<std::string> breaches_;
  std::string history_;
  std::map<std::string, uint64_t> tally_;
};

}  // namespace rr::testing
