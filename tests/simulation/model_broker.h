// RabbitMQ, the network and the agents' links, as the cores see them.
//
// Commands and events wait on their connections until they are moved, so each side acts on stale
// news. A routing key is a queue's name. Deliveries go to any consumer with room, and what is
// requeued goes to the front in any order, as on RabbitMQ 3's quorum queues.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/core/link_messages.h"
#include "tests/simulation/auditor.h"
#include "tests/simulation/dice.h"

namespace rr::testing {

class ModelBroker {
 public:
  // A message of this type closes the channel, while `refusals.poison` is set.
  static constexpr std::string_view kPoison = "poison";

  struct Refusals {
    // Exchanges that are missing, and routing keys that are unbound.
    std::set<std::string> missing;
    uint32_t nack_odds = 0;
    bool poison = false;
  };

  ModelBroker(Dice& dice, Auditor& auditor) : dice_(dice), auditor_(auditor) {}

  // Does nothing if the connection is up.
  void Connect(size_t agent, Role role);
  // The broker does not notice until Reap. Publishes that were on their way may land late.
  void Cut(size_t agent, Role role);
  // Cuts both connections of an agent that is gone, and so hears nothing of it.
  void Forget(size_t agent);
  // Notices the half-open consumers, and requeues what they hold.
  void Reap();
  void LandLateCopies(size_t max);
  void CancelConsumers(size_t agent);

  void Send(size_t agent, std::vector<LinkCommand> commands);
  // Does a little of the work that waits on the agent's connections.
  void Work(size_t agent);
  // The next few events.
  std::vector<LinkEvent> Receive(size_t agent);
  // Nothing is queued, unacked or on its way, in either direction.
  bool IsEmpty() const;

  Refusals refusals;

 private:
  struct Connection {
    bool up = false;
    std::deque<LinkCommand> commands;
    std::deque<LinkEvent> events;
  };

  struct Link {
    Connection outbound;
    Connection inbound;
    Epoch epoch{};
    uint64_t last_tag = 0;
    // By tag, whether the message was accepted.
    std::map<uint64_t, bool> unconfirmed;

    Connection& of(Role role) { return role == Role::kOutbound ? outbound : inbound; }
  };

  struct Channel {
    size_t agent = 0;
    Epoch epoch{};
    std::string queue;
    bool half_open = false;
    // 0 unless it is consuming.
    uint16_t prefetch = 0;
    uint64_t last_tag = 0;
    std::map<uint64_t, Delivered> unacked;
  };

  void OpenChannel(Link& link);
  void Route(Link& link, const Publish& publish);
  void Enqueue(const Publish& publish);
  void Confirm(Link& link);

  Channel* Find(size_t agent, Epoch epoch);
  void Execute(size_t agent, const LinkCommand& command);
  void Inspect(size_t agent, const InspectQueue& command);
  void Deliver(Channel& channel);
  template <class Predicate>
  void CloseChannelsIf(Predicate predicate);

  Dice& dice_;
  Auditor& auditor_;
  std::map<size_t, Link> links_;
  std::list<Channel> channels_;
  std::map<std::string, std::deque<Delivered>> queues_;
  std::deque<Publish> late_copies_;
  uint64_t last_epoch_ = 0;
};

}  // namespace rr::testing
