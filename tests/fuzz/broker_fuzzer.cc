// Frames from a broker. The input is a series of frames in a short form that the fuzzer can
// get right, and then raw bytes.
#include <string>

#include "agent/link/session.h"
#include "agent/link/wire.h"

namespace {

using rr::AmqpBytes;

std::string Handshake() {
  rr::FrameWriter broker;
  broker.Send(0, AMQP_CONNECTION_START_METHOD,
              amqp_connection_start_t{.mechanisms = AmqpBytes("PLAIN")});
  broker.Send(0, AMQP_CONNECTION_TUNE_METHOD, amqp_connection_tune_t{});
  broker.Send(0, AMQP_CONNECTION_OPEN_OK_METHOD, amqp_connection_open_ok_t{});
  return broker.output();
}

// Zeros once the input has run out.
uint8_t TakeByte(std::string_view& input) {
  if (input.empty()) return 0;
  const auto byte = static_cast<uint8_t>(input.front());
  input.remove_prefix(1);
  return byte;
}

std::string TakeFrame(std::string_view& input) {
  const auto type = static_cast<char>(AMQP_FRAME_METHOD + TakeByte(input) % 3);
  const auto channel = static_cast<char>(TakeByte(input) % 3);
  const size_t size = TakeByte(input);
  const std::string payload(input.substr(0, size));
  input.remove_prefix(payload.size());
  return std::string{type, 0, channel, 0, 0, 0, static_cast<char>(payload.size())} + payload +
         static_cast<char>(AMQP_FRAME_END);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::string handshake = Handshake();
  std::string_view input(reinterpret_cast<const char*>(data), size);
  std::vector<rr::LinkEvent> events;
  rr::Session session({}, std::chrono::seconds(30),
                      TakeByte(input) % 2 == 1 ? rr::Role::kOutbound : rr::Role::kInbound, events);
  if (TakeByte(input) % 2 == 1) session.Receive(handshake).IgnoreError();
  rr::DeclareTopology declare;
  declare.topology.add_exchanges();
  declare.topology.add_queues();
  declare.topology.add_bindings();
  session.Execute(declare);
  session.Execute(rr::InspectQueue{rr::Epoch{1}, "q"});

  while (TakeByte(input) % 2 == 1) {
    if (!session.Receive(TakeFrame(input)).ok()) return 0;
    if (TakeByte(input) == 1) session.Execute(rr::CloseConsumer{rr::Epoch{1}});
  }
  session.Receive(input).IgnoreError();
  return 0;
}
