// A core that is subscribed to "q", with the test in the place of the broker.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "agent/client/transaction.h"
#include "tests/support/core_harness.h"
#include "tests/support/matchers.h"
#include "tests/support/wait.h"

namespace rr::testing {

inline storage::Field& AddHeader(storage::InboxRecord& message, const std::string& name) {
  storage::Table::Entry& entry = *message.mutable_properties()->mutable_headers()->add_entries();
  entry.set_name(name);
  return *entry.mutable_value();
}

// From a sender without the agent's own headers.
inline storage::InboxRecord Foreign(const std::string& id, const std::string& previous_id = "") {
  storage::InboxRecord message;
  message.set_message_id(id);
  if (!previous_id.empty()) AddHeader(message, "message_previous_id").set_text(previous_id);
  return message;
}

// From an agent, with the id "<run>-<position>". Its predecessor is of the same run, or else of
// `previous_run`.
inline storage::InboxRecord Chained(const std::string& run, int position, int settled,
                                    const std::string& previous_run = "", int chain = 7) {
  storage::InboxRecord message =
      Foreign(fmt::format("{}-{}", run, position),
              position == 1
                  ? ""
                  : fmt::format("{}-{}", previous_run.empty() ? run : previous_run, position - 1));
  AddHeader(message, "message_application").set_text("meter");
  AddHeader(message, "message_type").set_integer(1);
  AddHeader(message, "rr-group").set_text("g");
  AddHeader(message, "rr-chain").set_integer(chain);
  AddHeader(message, "rr-position").set_integer(position);
  AddHeader(message, "rr-settled").set_integer(settled);
  return message;
}

inline storage::InboxRecord WithLineage(storage::InboxRecord message, const std::string& lineage) {
  AddHeader(message, "rr-lineage").set_text(lineage);
  return message;
}

class InboxFixture : public ::testing::Test {
 protected:
  explicit InboxFixture(CoreOptions options = {}) : agent_(std::move(options)) {}

  void SetUp() override {
    Subscribe();
    Attach();
  }
  void TearDown() override { EXPECT_THAT(agent_.Faults(), IsEmpty()); }

  void Subscribe(const std::string& fields = "") {
    ASSERT_THAT(
        agent_.Call(R"({"subscribe":{"queue":"q")" + (fields.empty() ? "" : "," + fields) + "}}"),
        Succeeds());
  }

  void Attach() {
    agent_.Take<InspectQueue>();
    agent_.Tell({InboundLinkUp{}});
    AnswerInspections(0);
  }

  // Returns whether there was one.
  bool AnswerInspections(uint32_t messages, uint32_t consumers = 0) {
    const std::vector<InspectQueue> asked = agent_.Take<InspectQueue>();
    for (const InspectQueue& inspect : asked) {
      agent_.Tell({QueueInspected{epoch_ = inspect.epoch, messages, consumers}});
    }
    return !asked.empty();
  }

  void Restart() {
    agent_.Restart();
    Attach();
  }

  void Arrive(const std::vector<storage::InboxRecord>& messages, bool redelivered = false) {
    std::vector<LinkEvent> events;
    events.reserve(messages.size());
    for (const storage::InboxRecord& message : messages) {
      events.emplace_back(Delivered{epoch_, ++tag_, message, "", redelivered});
    }
    agent_.Tell(std::move(events));
  }

  std::vector<api::Delivery> Receive(int max = 100, ClientId client = CoreHarness::kApp) {
    const api::ReceiveReply reply =
        agent_.Call(fmt::format(R"({{"receive":{{"queue":"q","max":{}}}}})", max), client)
            .receive();
    return {reply.deliveries().begin(), reply.deliveries().end()};
  }

  api::Response Ack(const std::vector<api::Delivery>& deliveries, Transaction transaction = {}) {
    for (const api::Delivery& delivery : deliveries) transaction.Ack(delivery);
    api::Request request;
    *request.mutable_commit() = transaction.commit();
    return agent_.Call({request}).at(0);
  }

  api::Response Nack(const api::Delivery& delivery) {
    return agent_.Call(R"({"nack":{"error":"no","receipt":")" + delivery.receipt() + R"("}})");
  }

  // Each as its id and its marks.
  static std::vector<std::string> Names(const std::vector<api::Delivery>& deliveries) {
    std::vector<std::string> names;
    names.reserve(deliveries.size());
    for (const api::Delivery& delivery : deliveries) {
      names.push_back(delivery.message_id() + (delivery.gap() ? " gap" : "") +
                      (delivery.late() ? " late" : ""));
    }
    return names;
  }

  std::vector<std::string> ConsumeAll() {
    std::vector<api::Delivery> all;
    for (auto batch = Receive(); !batch.empty(); batch = Receive()) {
      EXPECT_THAT(Ack(batch), Succeeds());
      all.insert(all.end(), batch.begin(), batch.end());
    }
    return Names(all);
  }

  api::SubscriptionStatus Status() { return agent_.Status().inbox().subscriptions(0); }

  CoreHarness agent_;
  Epoch epoch_{};
  uint64_t tag_ = 0;
};

}  // namespace rr::testing
