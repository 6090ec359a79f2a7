#include "agent/core/access.h"

#include <algorithm>

#include "agent/core/receiving/subscriptions.h"

namespace rr {
namespace {

MaybeError CheckListed(std::string_view what, const std::set<std::string>& allowed,
                       const std::string& name) {
  const auto covers = [&](std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : name == pattern;
  };
  if (std::any_of(allowed.begin(), allowed.end(), covers)) return std::nullopt;
  return MakeError(api::Error::PERMISSION_DENIED,
                   "the policy does not give this application the {} \"{}\"", what, name);
}

// The default exchange reaches every queue, so there it is the queues that count.
MaybeError CheckRoute(const Rights& rights, const std::string& exchange, const std::string& key) {
  return exchange.empty() ? CheckListed("queue", rights.queues, key)
                          : CheckListed("exchange", rights.exchanges, exchange);
}

MaybeError CheckMessage(const Rights& rights, const api::Message& message) {
  // RabbitMQ routes by these headers too.
  for (const char* name : {"CC", "BCC"}) {
    const auto header = message.headers().find(name);
    if (header == message.headers().end()) continue;
    for (const api::Value& key : header->second.array().items()) {
      RR_RETURN_IF_REFUSED(CheckRoute(rights, message.exchange(), key.text()));
    }
  }
  return CheckRoute(rights, message.exchange(), message.routing_key());
}

// Arguments can send messages on to another exchange.
template <class Item>
MaybeError CheckForwarding(const Rights& rights, const Item& item, const char* exchange_argument) {
  const auto& arguments = item.arguments();
  const auto exchange = arguments.find(exchange_argument);
  if (exchange == arguments.end()) return std::nullopt;
  const auto key = arguments.find("x-dead-letter-routing-key");
  return CheckRoute(rights, exchange->second.text(),
                    key == arguments.end() ? "" : key->second.text());
}

MaybeError CheckDeclare(const Rights& rights, const api::Declare& declare) {
  RR_RETURN_IF_REFUSED(CheckEach("exchanges", declare.exchanges(), [&](const auto& exchange) {
    RR_RETURN_IF_REFUSED(CheckListed("exchange", rights.exchanges, exchange.name()));
    return CheckForwarding(rights, exchange, "alternate-exchange");
  }));
  RR_RETURN_IF_REFUSED(CheckEach("queues", declare.queues(), [&](const auto& queue) {
    RR_RETURN_IF_REFUSED(CheckListed("queue", rights.queues, queue.name()));
    return CheckForwarding(rights, queue, "x-dead-letter-exchange");
  }));
  return CheckEach("bindings", declare.bindings(), [&](const auto& binding) {
    RR_RETURN_IF_REFUSED(CheckListed("queue", rights.queues, binding.queue()));
    return CheckListed("exchange", rights.exchanges, binding.exchange());
  });
}

}  // namespace

MaybeError CheckAccess(const Rights& rights, const api::Request& request) {
  if (request.has_declare()) return CheckDeclare(rights, request.declare());
  if (request.has_subscribe() && request.subscribe().queue() != kEventsQueue) {
    return CheckListed("queue", rights.queues, request.subscribe().queue());
  }
  return CheckEach("messages", request.commit().messages(),
                   [&](const api::Message& message) { return CheckMessage(rights, message); });
}

}  // namespace rr
