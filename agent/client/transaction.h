#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "agent/protocol/api.pb.h"

namespace rr {

// Builds a commit. Nothing is sent until it is given to Client::Commit.
class Transaction {
 public:
  Transaction& IdempotencyKey(std::string key) {
    commit_.set_idempotency_key(std::move(key));
    return *this;
  }

  Transaction& Require(std::string key, uint64_t version) {
    api::Condition& condition = *commit_.add_require();
    condition.set_key(std::move(key));
    condition.set_version(version);
    return *this;
  }
  Transaction& RequireAbsent(std::string key) { return Require(std::move(key), 0); }

  Transaction& Put(std::string key, std::string value) {
    AddWrite(std::move(key)).mutable_put()->set_bytes(std::move(value));
    return *this;
  }

  Transaction& Delete(std::string key) {
    AddWrite(std::move(key)).mutable_delete_();
    return *this;
  }

  Transaction& Add(std::string key, int64_t delta, std::optional<int64_t> min = std::nullopt,
                   std::optional<int64_t> max = std::nullopt) {
    api::Write::Add& add = *AddWrite(std::move(key)).mutable_add();
    add.set_delta(delta);
    if (min) add.set_min(*min);
    if (max) add.set_max(*max);
    return *this;
  }

  Transaction& Send(std::string exchange, std::string routing_key, std::string body,
                    std::string group = "") {
    api::Message& message = *commit_.add_messages();
    message.set_exchange(std::move(exchange));
    message.set_routing_key(std::move(routing_key));
    message.mutable_body()->set_bytes(std::move(body));
    message.set_group(std::move(group));
    return *this;
  }

  // For a message with headers or other fields.
  Transaction& Send(api::Message message) {
    *commit_.add_messages() = std::move(message);
    return *this;
  }

  Transaction& Ack(const api::Delivery& delivery) {
    commit_.add_acks(delivery.receipt());
    return *this;
  }

  const api::Commit& commit() const& { return commit_; }
  api::Commit commit() && { return std::move(commit_); }

 private:
  api::Write& AddWrite(std::string key) {
    api::Write& write = *commit_.add_writes();
    write.set_key(std::move(key));
    return write;
  }

  api::Commit commit_;
};

}  // namespace rr
