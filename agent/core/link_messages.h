// What the core and the link tell each other. Both directions keep their order.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "storage/records.pb.h"

namespace rr {

// Names one life of a channel, so that a command meant for a dead one is dropped.
enum class Epoch : uint64_t {};

// Consuming has a connection of its own, since a blocked broker stops reading a publisher's.
enum class Role : uint8_t { kOutbound, kInbound };

// Bytes on the link's sockets.
struct Traffic {
  uint64_t sent = 0;
  uint64_t received = 0;
};

// Commands, from the core.

// The messages of an epoch take the delivery tags 1, 2, 3 and so on.
struct Publish {
  Epoch epoch{};
  storage::OutboxRecord message;
  // For a grouped message: its chain is settled through this position.
  uint64_t settled = 0;
  // As the header has it, or empty.
  std::string lineage;
  // What remains of its ttl, if it has one.
  uint64_t expiration_ms = 0;
};

struct DeclareTopology {
  uint64_t ticket = 0;
  storage::Topology topology;
};

// A connection is kept up only while it is wanted.
struct WantLink {
  Role role{};
  bool wanted = false;
};

// Opens a consuming channel if the epoch, which the core chooses, is new. QueueInspected answers.
struct InspectQueue {
  Epoch epoch{};
  std::string queue;
};

struct StartConsumer {
  Epoch epoch{};
  uint16_t prefetch = 0;
};

// ConsumerEnded follows the last delivery.
struct CancelConsumer {
  Epoch epoch{};
};

// The deliveries through the tag have been stored.
struct SettleDeliveries {
  enum Action : uint8_t { kAck, kAckLater, kRejectThisOne };
  Epoch epoch{};
  uint64_t tag = 0;
  Action action = kAck;
};

// The broker requeues whatever has not been settled.
struct CloseConsumer {
  Epoch epoch{};
};

using LinkCommand = std::variant<Publish, DeclareTopology, WantLink, InspectQueue, StartConsumer,
                                 CancelConsumer, SettleDeliveries, CloseConsumer>;

// Events, from the link.

struct LinkUp {
  std::string broker;
  uint32_t frame_max = 0;
};

// The connection was lost or could not be made.
struct LinkDown {
  std::string broker;
  std::string error;
};

struct LinkBlocked {
  bool blocked = false;
  std::string reason;
};

struct ChannelOpened {
  Epoch epoch{};
};

// The broker objected to one of the unconfirmed messages, and does not say which.
struct ChannelClosed {
  uint16_t code = 0;
  std::string reason;
};

struct Confirmed {
  uint64_t tag = 0;
  // Covers every earlier tag that is still open, too.
  bool multiple = false;
  bool accepted = false;
};

// Comes before the message's confirm.
struct Returned {
  std::string message_id;
  std::string reason;
};

struct TopologyDeclared {
  uint64_t ticket = 0;
  std::vector<std::string> errors;
  // The broker closed the whole connection over it.
  bool fatal = false;
};

struct InboundLinkUp {};

// Ends every consumer.
struct InboundLinkDown {
  std::string error;
};

struct QueueInspected {
  Epoch epoch{};
  uint32_t messages = 0;
  uint32_t consumers = 0;
};

struct Delivered {
  Epoch epoch{};
  uint64_t tag = 0;
  storage::InboxRecord message;
  // Why it cannot be handed to an application, if it cannot.
  std::string fault;
  bool redelivered = false;
};

struct ConsumerEnded {
  Epoch epoch{};
  // Empty if it was asked for.
  std::string error;
};

using LinkEvent = std::variant<LinkUp, LinkDown, LinkBlocked, ChannelOpened, ChannelClosed,
                               Confirmed, Returned, TopologyDeclared, InboundLinkUp,
                               InboundLinkDown, QueueInspected, Delivered, ConsumerEnded>;

}  // namespace rr
