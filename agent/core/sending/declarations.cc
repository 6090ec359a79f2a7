#include "agent/core/sending/declarations.h"

#include <algorithm>

#include "agent/core/names.h"
#include "agent/core/tables.h"

namespace rr {
namespace {

using Exchange = storage::Topology::Exchange;
using Queue = storage::Topology::Queue;
using Binding = storage::Topology::Binding;

// Every reconnect counts against a quorum queue's delivery limit. RabbitMQ 4 drops a message after
// 20, and its "no limit" of -1 makes RabbitMQ 3 drop it at once.
constexpr int64_t kUnreachableDeliveryLimit = 2'000'000'000;

MaybeError StoreArguments(const ApiTable& arguments, storage::Table& stored) {
  stored = StoredTable(arguments);
  return CheckTable("arguments", stored, limits::kArgumentBytes);
}

MaybeError Convert(const api::Declare::Exchange& exchange, Exchange& stored) {
  const std::string type = exchange.type().empty() ? "direct" : exchange.type();
  if (type != "direct" && type != "fanout" && type != "topic" && type != "headers") {
    return InvalidArgument("type is \"{}\"; expected direct, fanout, topic or headers", type);
  }
  stored.set_name(exchange.name());
  stored.set_type(type);
  RR_RETURN_IF_REFUSED(CheckBrokerName("name", exchange.name()));
  return StoreArguments(exchange.arguments(), *stored.mutable_arguments());
}

MaybeError Convert(const api::Declare::Queue& queue, Queue& stored) {
  ApiTable arguments;
  arguments["x-queue-type"].set_text("quorum");
  arguments["x-single-active-consumer"].set_boolean(true);
  arguments["x-delivery-limit"].set_integer(kUnreachableDeliveryLimit);
  for (const auto& argument : queue.arguments()) {
    if (!arguments.insert(argument).second) {
      return InvalidArgument("the agent sets {} itself", argument.first);
    }
  }
  stored.set_name(queue.name());
  RR_RETURN_IF_REFUSED(CheckBrokerName("name", queue.name()));
  return StoreArguments(arguments, *stored.mutable_arguments());
}

MaybeError Convert(const api::Declare::Binding& binding, Binding& stored) {
  stored.set_queue(binding.queue());
  stored.set_exchange(binding.exchange());
  stored.set_routing_key(binding.routing_key());
  RR_RETURN_IF_REFUSED(CheckBrokerName("queue", binding.queue()));
  RR_RETURN_IF_REFUSED(CheckBrokerName("exchange", binding.exchange()));
  RR_RETURN_IF_REFUSED(CheckShortString("routing_key", binding.routing_key()));
  return StoreArguments(binding.arguments(), *stored.mutable_arguments());
}

bool IsSame(const auto& a, const auto& b) { return a.name() == b.name(); }

bool IsSame(const Binding& a, const Binding& b) {
  return a.queue() == b.queue() && a.exchange() == b.exchange() &&
         a.routing_key() == b.routing_key() &&
         a.arguments().SerializeAsString() == b.arguments().SerializeAsString();
}

template <class Items, class Stored>
MaybeError Merge(std::string_view field, const Items& items, bool forget,
                 google::protobuf::RepeatedPtrField<Stored>& list) {
  RR_RETURN_IF_REFUSED(CheckLimit(field, items.size(), limits::kDeclarations, "items"));
  return CheckEach(field, items, [&](const auto& item) {
    Stored stored;
    RR_RETURN_IF_REFUSED(Convert(item, stored));
    const auto known = std::find_if(list.begin(), list.end(),
                                    [&](const Stored& other) { return IsSame(stored, other); });
    if (known != list.end()) list.erase(known);
    if (!forget) list.Add(std::move(stored));
    return CheckLimit("the stored list", list.size(), limits::kDeclarations, field);
  });
}

}  // namespace

MaybeError MergeDeclarations(const api::Declare& request, storage::Topology& topology) {
  const bool forget = request.forget();
  RR_RETURN_IF_REFUSED(
      Merge("exchanges", request.exchanges(), forget, *topology.mutable_exchanges()));
  RR_RETURN_IF_REFUSED(Merge("queues", request.queues(), forget, *topology.mutable_queues()));
  return Merge("bindings", request.bindings(), forget, *topology.mutable_bindings());
}

}  // namespace rr
