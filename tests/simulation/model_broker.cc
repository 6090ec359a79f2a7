#include "tests/simulation/model_broker.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "agent/core/header_names.h"
#include "base/overloaded.h"

namespace rr::testing {
namespace {

template <class Item>
Item Pop(std::deque<Item>& items) {
  Item item = std::move(items.front());
  items.pop_front();
  return item;
}

// What one link would read of what another has published.
storage::InboxRecord OverTheWire(const Publish& publish) {
  const storage::OutboxRecord& sent = publish.message;
  storage::InboxRecord message;
  message.set_message_id(sent.id());
  message.set_body(sent.body());
  const auto header = [&](std::string_view name) {
    storage::Table::Entry& entry = *message.mutable_properties()->mutable_headers()->add_entries();
    entry.set_name(std::string(name));
    return entry.mutable_value();
  };
  header(headers::kApplication)->set_text(sent.application());
  header(headers::kType)->set_integer(sent.has_link() ? 1 : 0);
  if (!sent.has_link()) return message;

  const storage::ChainLink& link = sent.link();
  if (link.position() > 1) header(headers::kPreviousId)->set_text(link.previous_id());
  header(headers::kGroup)->set_text(link.group());
  header(headers::kChain)->set_integer(link.chain());
  header(headers::kPosition)->set_integer(static_cast<int64_t>(link.position()));
  header(headers::kSettled)->set_integer(static_cast<int64_t>(publish.settled));
  if (!publish.lineage.empty()) header(headers::kLineage)->set_text(publish.lineage);
  return message;
}

}  // namespace

template <class Predicate>
void ModelBroker::CloseChannelsIf(Predicate predicate) {
  channels_.remove_if([&](Channel& channel) {
    if (!predicate(channel)) return false;
    std::vector<Delivered> requeued;
    requeued.reserve(channel.unacked.size());
    for (auto& [tag, delivery] : channel.unacked) {
      requeued.emplace_back(std::move(delivery)).redelivered = true;
    }
    dice_.Shuffle(requeued);
    std::deque<Delivered>& queue = queues_[channel.queue];
    queue.insert(queue.begin(), requeued.begin(), requeued.end());
    return true;
  });
}

void ModelBroker::Connect(size_t agent, Role role) {
  Link& link = links_[agent];
  if (std::exchange(link.of(role).up, true)) return;
  if (role == Role::kInbound) {
    link.inbound.events.emplace_back(InboundLinkUp{});
  } else {
    link.outbound.events.emplace_back(LinkUp{"amqp://model", /*frame_max=*/131072});
    OpenChannel(link);
  }
}

void ModelBroker::OpenChannel(Link& link) {
  link.epoch = Epoch{++last_epoch_};
  link.last_tag = 0;
  link.unconfirmed.clear();
  link.outbound.events.emplace_back(ChannelOpened{link.epoch});
}

void ModelBroker::Cut(size_t agent, Role role) {
  VLOG(1) << agent << " loses its " << (role == Role::kInbound ? "inbound" : "outbound") << " link";
  Link& link = links_[agent];
  Connection& connection = link.of(role);
  connection.up = false;
  connection.events.clear();
  std::deque<LinkCommand> sent = std::exchange(connection.commands, {});
  sent.resize(dice_.Below(sent.size() + 1));
  if (role == Role::kOutbound) {
    for (LinkCommand& command : sent) {
      auto& publish = std::get<Publish>(command);
      if (publish.epoch == link.epoch) late_copies_.push_back(std::move(publish));
    }
    link.unconfirmed.clear();
    connection.events.emplace_back(LinkDown{});
    return;
  }
  for (const LinkCommand& command : sent) Execute(agent, command);
  for (Channel& channel : channels_) channel.half_open |= channel.agent == agent;
  connection.events = {InboundLinkDown{}};
}

void ModelBroker::Forget(size_t agent) {
  Cut(agent, Role::kOutbound);
  Cut(agent, Role::kInbound);
  links_.erase(agent);
}

void ModelBroker::Reap() {
  CloseChannelsIf([](const Channel& channel) { return channel.half_open; });
}

void ModelBroker::LandLateCopies(size_t max) {
  for (; max > 0 && !late_copies_.empty(); --max) Enqueue(Pop(late_copies_));
}

void ModelBroker::CancelConsumers(size_t agent) {
  CloseChannelsIf([&](const Channel& channel) {
    if (channel.agent != agent || channel.half_open || channel.prefetch == 0) return false;
    links_[agent].inbound.events.emplace_back(ConsumerEnded{channel.epoch, "the leader moved"});
    return true;
  });
}

void ModelBroker::Send(size_t agent, std::vector<LinkCommand> commands) {
  for (LinkCommand& command : commands) {
    if (std::holds_alternative<WantLink>(command)) continue;
    const auto* publish = std::get_if<Publish>(&command);
    if (publish != nullptr) auditor_.OnPublished(agent, *publish);
    Connection& connection = links_[agent].of(publish ? Role::kOutbound : Role::kInbound);
    if (connection.up) connection.commands.push_back(std::move(command));
  }
}

void ModelBroker::Work(size_t agent) {
  Link& link = links_[agent];
  for (uint32_t i = dice_.Below(6); i > 0 && !link.outbound.commands.empty(); --i) {
    Route(link, std::get<Publish>(Pop(link.outbound.commands)));
  }
  for (uint32_t i = dice_.Below(5); i > 0 && !link.unconfirmed.empty(); --i) Confirm(link);
  for (uint32_t i = dice_.Below(5); i > 0 && !link.inbound.commands.empty(); --i) {
    Execute(agent, Pop(link.inbound.commands));
  }
  for (Channel& channel : channels_) {
    if (channel.agent == agent) Deliver(channel);
  }
}

void ModelBroker::Route(Link& link, const Publish& publish) {
  if (publish.epoch != link.epoch) return;
  const storage::OutboxRecord& message = publish.message;
  const bool no_exchange = refusals.missing.contains(message.exchange());
  if (no_exchange || (refusals.poison && message.properties().type() == kPoison)) {
    auditor_.OnRefused(message.id());
    link.outbound.events.emplace_back(no_exchange ? ChannelClosed{404, "no such exchange"}
                                                  : ChannelClosed{406, "a bad message"});
    return OpenChannel(link);
  }
  const bool unroutable = refusals.missing.contains(message.routing_key());
  const bool nacked = !unroutable && dice_.OneIn(refusals.nack_odds);
  if (unroutable) link.outbound.events.emplace_back(Returned{message.id(), "NO_ROUTE"});
  if (unroutable || nacked) auditor_.OnRefused(message.id());
  // A nack can come from a second queue, when the first has taken the message.
  if (!unroutable && (!nacked || dice_.OneIn(4))) Enqueue(publish);
  link.unconfirmed[++link.last_tag] = !nacked;
}

void ModelBroker::Enqueue(const Publish& publish) {
  VLOG(1) << publish.message.id() << " is enqueued with mark " << publish.settled;
  auditor_.OnEnqueued(publish.message.id());
  queues_[publish.message.routing_key()].push_back({.message = OverTheWire(publish)});
}

void ModelBroker::Confirm(Link& link) {
  auto& open = link.unconfirmed;
  const auto last = std::next(open.begin(), dice_.OneIn(2) ? dice_.Below(open.size()) : 0);
  const auto [tag, accepted] = *last;
  const bool multiple = dice_.OneIn(2) && std::all_of(open.begin(), last, [&](const auto& other) {
                          return other.second == last->second;
                        });
  open.erase(multiple ? open.begin() : last, std::next(last));
  link.outbound.events.emplace_back(Confirmed{tag, multiple, accepted});
}

ModelBroker::Channel* ModelBroker::Find(size_t agent, Epoch epoch) {
  const auto found = std::ranges::find_if(channels_, [&](const Channel& channel) {
    return channel.agent == agent && channel.epoch == epoch && !channel.half_open;
  });
  return found == channels_.end() ? nullptr : &*found;
}

void ModelBroker::Execute(size_t agent, const LinkCommand& command) {
  std::visit(Overloaded{
                 [&](const InspectQueue& inspect) { Inspect(agent, inspect); },
                 [&](const StartConsumer& start) {
                   if (Channel* own = Find(agent, start.epoch)) own->prefetch = start.prefetch;
                 },
                 [&](const CancelConsumer& cancel) {
                   Channel* own = Find(agent, cancel.epoch);
                   if (own == nullptr) return;
                   own->prefetch = 0;
                   links_[agent].inbound.events.emplace_back(ConsumerEnded{cancel.epoch});
                 },
                 [&](const SettleDeliveries& settle) {
                   Channel* own = Find(agent, settle.epoch);
                   if (own == nullptr || settle.action != SettleDeliveries::kAck) return;
                   own->unacked.erase(own->unacked.begin(), own->unacked.upper_bound(settle.tag));
                 },
                 [&](const CloseConsumer& close) {
                   const Channel* own = Find(agent, close.epoch);
                   CloseChannelsIf([&](const Channel& channel) { return &channel == own; });
                 },
                 [](const auto& /*other*/) { LOG(FATAL) << "the model has no such command"; },
             },
             command);
}

void ModelBroker::Inspect(size_t agent, const InspectQueue& command) {
  if (Find(agent, command.epoch) == nullptr) {
    channels_.push_back({agent, command.epoch, command.queue});
  }
  const auto consumers = std::ranges::count_if(channels_, [&](const Channel& channel) {
    return channel.queue == command.queue && channel.prefetch > 0;
  });
  links_[agent].inbound.events.emplace_back(
      QueueInspected{command.epoch, static_cast<uint32_t>(queues_[command.queue].size()),
                     static_cast<uint32_t>(consumers)});
}

void ModelBroker::Deliver(Channel& channel) {
  std::deque<Delivered>& queue = queues_[channel.queue];
  for (uint32_t i = dice_.Below(10);
       i > 0 && !queue.empty() && channel.unacked.size() < channel.prefetch; --i) {
    Delivered& delivery = channel.unacked[++channel.last_tag] = Pop(queue);
    delivery.epoch = channel.epoch;
    delivery.tag = channel.last_tag;
    if (!channel.half_open) links_[channel.agent].inbound.events.emplace_back(delivery);
  }
}

std::vector<LinkEvent> ModelBroker::Receive(size_t agent) {
  std::vector<LinkEvent> events;
  for (const Role role : {Role::kOutbound, Role::kInbound}) {
    std::deque<LinkEvent>& waiting = links_[agent].of(role).events;
    for (uint32_t i = dice_.Below(10); i > 0 && !waiting.empty(); --i) {
      if (const auto* delivery = std::get_if<Delivered>(&events.emplace_back(Pop(waiting)))) {
        VLOG(1) << agent << " takes in " << delivery->message.message_id()
                << (delivery->redelivered ? " again" : "");
      }
    }
  }
  return events;
}

bool ModelBroker::IsEmpty() const {
  const auto is_quiet = [](const auto& entry) {
    const auto& [agent, link] = entry;
    return link.outbound.commands.empty() && link.outbound.events.empty() &&
           link.inbound.commands.empty() && link.inbound.events.empty();
  };
  return late_copies_.empty() && std::ranges::all_of(links_, is_quiet) &&
         std::ranges::all_of(queues_, [](const auto& queue) { return queue.second.empty(); }) &&
         std::ranges::all_of(channels_, [](const Channel& own) { return own.unacked.empty(); });
}

}  // namespace rr::testing
