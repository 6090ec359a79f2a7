#include "agent/link/declarer.h"

#include <fmt/core.h>

#include <utility>

#include "agent/link/amqp_table.h"

namespace rr {

void Declarer::Execute(const DeclareTopology& command) {
  // A job that has not begun is superseded.
  if (jobs_.size() > 1) jobs_.pop_back();
  jobs_.push_back(command);
  if (jobs_.size() == 1) Begin();
}

void Declarer::Begin() {
  item_ = -1;
  Advance();
}

void Declarer::Advance() {
  const storage::Topology& topology = jobs_.front().topology;
  missing_ = false;
  if (++item_ < topology.exchanges_size() + topology.queues_size() + topology.bindings_size()) {
    SendItem();
    return;
  }
  Report(/*fatal=*/false);
  if (!jobs_.empty()) Begin();
}

void Declarer::Report(bool fatal) {
  events_.emplace_back(TopologyDeclared{jobs_.front().ticket, std::exchange(errors_, {}), fatal});
  jobs_.pop_front();
}

void Declarer::SendItem() {
  if (!std::exchange(channel_open_, true)) {
    out_.Send(kChannel, AMQP_CHANNEL_OPEN_METHOD, amqp_channel_open_t{});
  }
  const storage::Topology& topology = jobs_.front().topology;
  const amqp_boolean_t passive = missing_ ? 0 : 1;
  const int queue_index = item_ - topology.exchanges_size();
  const int binding_index = queue_index - topology.queues_size();
  if (queue_index < 0) {
    const auto& exchange = topology.exchanges(item_);
    subject_ = fmt::format("exchange {}", exchange.name());
    out_.Send(kChannel, AMQP_EXCHANGE_DECLARE_METHOD,
              amqp_exchange_declare_t{.exchange = AmqpBytes(exchange.name()),
                                      .type = AmqpBytes(exchange.type()),
                                      .passive = passive,
                                      .durable = 1,
                                      .arguments = AmqpTable(exchange.arguments()).get()});
  } else if (binding_index < 0) {
    const auto& queue = topology.queues(queue_index);
    subject_ = fmt::format("queue {}", queue.name());
    out_.Send(kChannel, AMQP_QUEUE_DECLARE_METHOD,
              amqp_queue_declare_t{.queue = AmqpBytes(queue.name()),
                                   .passive = passive,
                                   .durable = 1,
                                   .arguments = AmqpTable(queue.arguments()).get()});
  } else {
    const auto& binding = topology.bindings(binding_index);
    subject_ = fmt::format("the binding of {} to {}", binding.queue(), binding.exchange());
    out_.Send(kChannel, AMQP_QUEUE_BIND_METHOD,
              amqp_queue_bind_t{.queue = AmqpBytes(binding.queue()),
                                .exchange = AmqpBytes(binding.exchange()),
                                .routing_key = AmqpBytes(binding.routing_key()),
                                .arguments = AmqpTable(binding.arguments()).get()});
    // A binding cannot be asked after, so its 404 is final.
    missing_ = true;
  }
}

absl::Status Declarer::OnFrame(const Frame& frame) {
  if (jobs_.empty()) return Unexpected(frame);
  switch (frame.method) {
    case AMQP_CHANNEL_OPEN_OK_METHOD:
      break;
    case AMQP_EXCHANGE_DECLARE_OK_METHOD:
    case AMQP_QUEUE_DECLARE_OK_METHOD:
    case AMQP_QUEUE_BIND_OK_METHOD:
      Advance();
      break;
    case AMQP_CHANNEL_CLOSE_METHOD: {
      const auto& close = frame.As<amqp_channel_close_t>();
      out_.Send(kChannel, AMQP_CHANNEL_CLOSE_OK_METHOD, amqp_channel_close_ok_t{});
      channel_open_ = false;
      if (close.reply_code == AMQP_NOT_FOUND && !std::exchange(missing_, true)) {
        SendItem();
      } else {
        Fail(View(close.reply_text));
        Advance();
      }
      break;
    }
    default:
      return Unexpected(frame);
  }
  return absl::OkStatus();
}

void Declarer::OnFatalError(std::string_view reason) {
  if (jobs_.empty()) return;
  Fail(reason);
  Report(/*fatal=*/true);
}

void Declarer::Fail(std::string_view reason) {
  errors_.push_back(fmt::format("cannot declare {}: {}", subject_, reason));
}

}  // namespace rr
