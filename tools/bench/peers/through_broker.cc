// Draining, consuming and latency, beside programs that use the broker directly.
#include <thread>

#include "base/status.h"
#include "tests/support/agent_process.h"
#include "tests/support/wait.h"
#include "tools/bench/agent_runs.h"
#include "tools/bench/peers/comparisons.h"
#include "tools/bench/peers/contest.h"
#include "tools/bench/peers/direct.h"
#include "tools/bench/peers/stores.h"

namespace rr::bench {
namespace {

using namespace std::chrono_literals;
using testing::AgentProcess;
using testing::Broker;
using testing::PlainAmqp;

// A durable classic queue, which costs the broker least.
void EmptyQueue(const Broker& broker) {
  PlainAmqp amqp(broker.port());
  amqp.DeleteQueue(kName);
  amqp.DeclareQueue(kName);
}

Result PublishDirectly(const Broker& broker, uint64_t count,
                       DirectPublisher::Headers headers = DirectPublisher::Headers::kNone) {
  EmptyQueue(broker);
  return RunLoad({.in_flight = 4096, .count = count},
                 [&] { return std::make_unique<DirectPublisher>(broker.port(), kName, headers); })
      .value();
}

Result Shovel(const Broker& destination, uint64_t count) {
  const Broker source("", "rabbitmq_shovel");
  EmptyQueue(destination);
  PublishDirectly(source, count);
  source.Control(
      {"set_parameter", "shovel", kName,
       fmt::format(R"({{"src-uri":"amqp://","src-queue":"{0}","dest-uri":"{1}","dest-queue":"{0}",)"
                   R"("src-prefetch-count":4096}})",
                   kName, testing::BrokerUrlFor(destination.port()))});
  PlainAmqp amqp(destination.port());
  const Clock::time_point start = Clock::now();
  const uint32_t before = amqp.Count(kName);
  while (amqp.Count(kName) < count && SecondsSince(start) < 600) std::this_thread::sleep_for(100ms);
  return {amqp.Count(kName) - before, SecondsSince(start)};
}

Result TakeDirectly(const Broker& broker, uint64_t count,
                    const std::function<void(uint64_t)>& handle) {
  const Clock::time_point start = Clock::now();
  DirectConsumer consumer(broker.port(), kName);
  for (uint64_t taken = 0; taken < count; handle(taken++)) consumer.Take();
  return {count, SecondsSince(start)};
}

}  // namespace

absl::Status CompareDraining(const Effort& effort) {
  const Broker broker;
  std::map<uint32_t, uint64_t> overhead;
  const auto agent_with = [&](uint32_t groups) -> Contestant {
    return [&, groups] {
      EmptyQueue(broker);
      AgentProcess agent;
      const Load load = Pipelined(effort.messages, groups);
      Commit(agent.socket(), load).value();
      agent.flags() = {BrokerFlag(broker)};
      agent.Start();
      const Result result = Drain(agent.socket()).value();
      overhead[groups] = agent.Status().link().bytes_sent() / load.count - load.body_bytes;
      return result;
    };
  };
  const std::vector<Result> results = Medians(
      effort.rounds,
      {agent_with(0), agent_with(1), agent_with(10'000),
       [&] { return PublishDirectly(broker, effort.messages, DirectPublisher::Headers::kAgents); },
       [&] { return PublishDirectly(broker, effort.messages); },
       [&] { return Shovel(broker, effort.messages); }});
  Heading("Draining | Messages a second | Bytes sent beyond the body, names included");
  auto result = results.begin();
  for (const auto& [groups, bytes] : overhead) {
    Row("Agent, {} groups | {:.0f} | {}", groups, result++->rate(), bytes);
  }
  for (const char* peer : {"Direct publisher, with an ungrouped message's headers",
                           "Direct publisher, with no headers", "Shovel"}) {
    Row("{} | {:.0f} |", peer, result++->rate());
  }
  return absl::OkStatus();
}

absl::Status CompareConsuming(const Effort& effort) {
  const Broker broker;
  const auto filled = [&](uint64_t count) {
    EmptyQueue(broker);
    const AgentProcess sender({BrokerFlag(broker)});
    Commit(sender.socket(), Pipelined(count, /*groups=*/100)).value();
    static_cast<void>(sender.WaitForEmptyOutbox());
    return count;
  };
  absl::Status status;
  const Contestant agent = [&] {
    filled(effort.messages);
    return Consume(AgentProcess({BrokerFlag(broker)}).socket()).value();
  };
  const Contestant plain = [&] {
    return TakeDirectly(broker, filled(effort.messages), [](uint64_t /*number*/) {});
  };
  const Contestant mariadb = [&] {
    const std::unique_ptr<Peer> database = StartMariaDb(/*consuming=*/true);
    const std::unique_ptr<Committer> records = database->Connect();
    return TakeDirectly(broker, filled(effort.messages / 10), [&](uint64_t number) {
      status.Update(records->Send({std::to_string(number % 1000), "v"}));
      status.Update(records->AwaitReply());
    });
  };
  const std::vector<Result> results = Medians(effort.rounds, {agent, plain, mariadb});
  Heading("Consuming 100 groups | Messages a second");
  Row("Agent | {:.0f}", results[0].rate());
  Row("Plain consumer, which keeps nothing | {:.0f}", results[1].rate());
  Row("Consume records in MariaDB | {:.0f}", results[2].rate());
  return status;
}

absl::Status CompareLatency() {
  const Broker broker;
  EmptyQueue(broker);
  DirectConsumer consumer(broker.port(), kName);
  const auto time = [&](std::string_view name, const std::function<void()>& send,
                        const std::function<void()>& finish) {
    Latencies latencies;
    for (int i = 0; i < 2000; ++i, std::this_thread::sleep_for(1ms)) {
      const Clock::time_point start = Clock::now();
      send();
      consumer.Take();
      latencies.Add(Clock::now() - start);
      finish();
    }
    Row("{} | {:.2f} | {:.2f}", name, latencies.QuantileMs(0.5), latencies.QuantileMs(0.99));
  };
  Heading("To a consumer, on an idle link | p50, ms | p99, ms");
  const std::string body(256, 'x');
  const AgentProcess agent({BrokerFlag(broker)});
  Client client = agent.Connect();
  time(
      "From a commit",
      [&] { client.Commit(Transaction().Put("k", "v").Send("", kName, body)).value(); }, [] {});
  DirectPublisher publisher(broker.port(), kName);
  time(
      "From a direct publish", [&] { publisher.Send({.body = body}).IgnoreError(); },
      [&] { publisher.AwaitReply().IgnoreError(); });
  return absl::OkStatus();
}

}  // namespace rr::bench
