// An ordinary blocking AMQP client, which shares no code with the agent's link.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

struct amqp_connection_state_t_;

namespace rr::testing {

using PlainTable = std::map<std::string, std::variant<std::string, int64_t>>;

struct PlainMessage {
  std::string id;
  std::string body;
  PlainTable headers;
};

// Any failure ends the program.
class PlainAmqp {
 public:
  explicit PlainAmqp(uint16_t port);
  PlainAmqp(const PlainAmqp&) = delete;
  PlainAmqp& operator=(const PlainAmqp&) = delete;
  ~PlainAmqp();

  // Both durable. The queue is classic unless the arguments say otherwise.
  void DeclareExchange(const std::string& name);
  void DeclareQueue(const std::string& name, const PlainTable& arguments = {});
  void Bind(const std::string& queue, const std::string& exchange, const std::string& key);

  void DeleteQueue(const std::string& name);
  // To the default exchange. Returns once the broker has it.
  void Publish(const std::string& queue, const std::vector<PlainMessage>& messages);
  // Becomes a consumer that takes this many messages and never acks.
  void Squat(const std::string& queue, uint16_t messages);

  uint32_t Count(const std::string& queue);
  // Takes all that is in the queue now.
  std::vector<PlainMessage> Drain(const std::string& queue);

 protected:
  static constexpr uint16_t kChannel = 1;
  amqp_connection_state_t_* connection() const { return connection_; }

 private:
  void CheckReply();

  amqp_connection_state_t_* connection_;
};

}  // namespace rr::testing
