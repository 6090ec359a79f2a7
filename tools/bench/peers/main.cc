// Gives the agent and its peers the same work, in one run, and prints Markdown tables.
#include <gflags/gflags.h>

#include <algorithm>
#include <thread>

#include "base/program.h"
#include "base/status.h"
#include "tests/support/agent_process.h"
#include "tests/support/broker.h"
#include "tests/support/wait.h"
#include "tools/bench/agent_runs.h"
#include "tools/bench/peers/direct.h"
#include "tools/bench/peers/stores.h"

DEFINE_uint32(rounds, 3, "Runs of each commit load; the median is shown");
DEFINE_string(duration, "3s", "Of each run");
DEFINE_uint32(messages, 200'000, "To drain and to consume");
DEFINE_uint32(backlog, 1'000'000, "Messages in the backlog");

namespace rr::bench {
namespace {

using namespace std::chrono_literals;
using testing::AgentProcess;
using testing::Broker;
using testing::PlainAmqp;

constexpr std::string_view kUsage = "Measures the agent beside its peers, all of them private.\n";

template <class... Args>
void Row(fmt::format_string<Args...> cells, Args&&... args) {
  fmt::print("| {} |\n", fmt::format(cells, std::forward<Args>(args)...));
  static_cast<void>(std::fflush(stdout));
}

Load Pipelined(uint64_t count, uint32_t groups = 0) {
  return {.in_flight = 256, .count = count, .groups = groups};
}

std::string BrokerFlag(const Broker& broker) {
  return "--broker=" + testing::BrokerUrlFor(broker.port());
}

// A durable classic queue, so that the broker is as little of a limit as it can be.
void EmptyQueue(const Broker& broker) {
  PlainAmqp amqp(broker.port());
  amqp.DeleteQueue(kName);
  amqp.DeclareQueue(kName);
}

Result PublishDirectly(const Broker& broker, uint64_t count) {
  return RunLoad({.in_flight = 4096, .count = count},
                 [&] { return std::make_unique<DirectPublisher>(broker.port(), kName); })
      .value();
}

absl::Status CompareCommits(const Operands& /*none*/) {
  const std::vector<std::function<Result(const Load&)>> systems = {
      [](const Load& load) {
        return Commit(AgentProcess({"--max_store_size=8GiB"}).socket(), load).value();
      },
      [](const Load& load) {
        return RunLoad(load, [redis = std::shared_ptr(StartRedis())] { return redis->Connect(); })
            .value();
      },
      [](const Load& load) {
        return RunLoad(load,
                       [sqlite = std::shared_ptr(StartSqlite())] { return sqlite->Connect(); })
            .value();
      },
      [](const Load& load) {
        return RunLoad(load, [db = std::shared_ptr(StartMariaDb())] { return db->Connect(); })
            .value();
      }};
  Row("Commits a second (p99 in ms) | Agent | Redis | SQLite | MariaDB |\n|---|---|---|---|---");
  for (Load load : {Load{}, Load{.clients = 16}, Load{.in_flight = 256},
                    Load{.in_flight = 256, .body_bytes = 4096}}) {
    load.duration = DurationFlag("duration", 100ms, 1min);
    // The systems take turns, so that a drift of the machine's speed touches them all alike.
    std::vector<std::vector<Result>> runs(systems.size());
    for (uint32_t round = CountFlag("rounds", 1, 99); round > 0; --round) {
      for (size_t i = 0; i < systems.size(); ++i) runs[i].push_back(systems[i](load));
    }
    std::string cells;
    for (std::vector<Result>& own : runs) {
      std::sort(own.begin(), own.end(),
                [](const Result& a, const Result& b) { return a.rate() < b.rate(); });
      const Result& median = own[own.size() / 2];
      cells += fmt::format(" | {:.0f} ({:.1f})", median.rate(), median.latencies.QuantileMs(0.99));
    }
    Row("{} × {} in flight, {}{}", load.clients, load.in_flight, FormatSize(load.body_bytes),
        cells);
  }
  return absl::OkStatus();
}

double ShovelRate(const Broker& destination) {
  const Broker source("", "rabbitmq_shovel");
  EmptyQueue(source);
  EmptyQueue(destination);
  PublishDirectly(source, FLAGS_messages);
  source.Control(
      {"set_parameter", "shovel", kName,
       fmt::format(R"({{"src-uri":"amqp://","src-queue":"{0}","dest-uri":"{1}","dest-queue":"{0}",)"
                   R"("src-prefetch-count":4096}})",
                   kName, testing::BrokerUrlFor(destination.port()))});
  PlainAmqp amqp(destination.port());
  const Clock::time_point start = Clock::now();
  const uint32_t before = amqp.Count(kName);
  while (amqp.Count(kName) < FLAGS_messages && SecondsSince(start) < 600) {
    std::this_thread::sleep_for(100ms);
  }
  return (amqp.Count(kName) - before) / SecondsSince(start);
}

absl::Status CompareDraining(const Operands& /*none*/) {
  const Broker broker;
  Row("Draining | Messages a second | Bytes on the wire beyond the body |\n|---|---|---");
  for (const uint32_t groups : {0, 1, 10'000}) {
    EmptyQueue(broker);
    AgentProcess agent;
    RR_RETURN_IF_ERROR(Commit(agent.socket(), Pipelined(FLAGS_messages, groups)).status());
    agent.flags() = {BrokerFlag(broker)};
    agent.Start();
    const double rate = Drain(agent.socket()).value().rate();
    Row("Agent, {} groups | {:.0f} | {}", groups, rate,
        agent.Status().link().bytes_sent() / FLAGS_messages - 256);
  }
  EmptyQueue(broker);
  Row("Direct publisher | {:.0f} |", PublishDirectly(broker, FLAGS_messages).rate());
  Row("Shovel | {:.0f} |", ShovelRate(broker));
  return absl::OkStatus();
}

double TakeDirectly(const Broker& broker, uint64_t count,
                    const std::function<void(uint64_t)>& handle) {
  const Clock::time_point start = Clock::now();
  DirectConsumer consumer(broker.port(), kName);
  for (uint64_t taken = 0; taken < count; handle(taken++)) consumer.Take();
  return static_cast<double>(count) / SecondsSince(start);
}

absl::Status CompareConsuming(const Operands& /*none*/) {
  const Broker broker;
  const auto fill = [&](uint64_t count) {
    EmptyQueue(broker);
    const AgentProcess sender({BrokerFlag(broker)});
    Commit(sender.socket(), Pipelined(count, /*groups=*/100)).value();
    static_cast<void>(sender.WaitForEmptyOutbox());
  };
  Row("Consuming 100 groups | Messages a second |\n|---|---");
  fill(FLAGS_messages);
  Row("Agent | {:.0f}", Consume(AgentProcess({BrokerFlag(broker)}).socket()).value().rate());
  fill(FLAGS_messages);
  Row("Plain consumer, which keeps nothing | {:.0f}",
      TakeDirectly(broker, FLAGS_messages, [](uint64_t) {}));
  fill(FLAGS_messages / 10);
  const std::unique_ptr<Peer> database = StartMariaDb(/*consuming=*/true);
  const std::unique_ptr<Committer> records = database->Connect();
  absl::Status status;
  Row("Consume records in MariaDB | {:.0f}",
      TakeDirectly(broker, FLAGS_messages / 10, [&](uint64_t number) {
        status.Update(records->Send({std::to_string(number % 1000), "v"}));
        status.Update(records->AwaitReply());
      }));
  return status;
}

absl::Status CompareLatency(const Operands& /*none*/) {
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
  Row("To a consumer, on an idle link | p50, ms | p99, ms |\n|---|---|---");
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

absl::Status MeasureBacklog(const Operands& /*none*/) {
  Row("Backlog of {} | Peak memory, MiB | First commit after `kill -9`, s | Commit rate against an "
      "empty store's | "
      "Bytes written per payload byte |\n|---|---|---|---|---",
      FLAGS_backlog);
  for (const uint32_t groups : {0, 100'000}) {
    AgentProcess agent({"--max_store_size=8GiB"});
    const auto rate = [&] {
      return Commit(agent.socket(), Pipelined(300'000, groups)).value().rate();
    };
    const double empty_rate = rate();
    RR_RETURN_IF_ERROR(
        Commit(agent.socket(),
               Pipelined(CountFlag("backlog", 400'000, 20'000'000) - 300'000, groups))
            .status());
    const double full_rate = rate();
    const Costs costs = ReadCosts(agent.socket()).value();
    const auto payload = static_cast<double>(agent.Status().outbox().body_bytes());
    agent.Crash();
    const Clock::time_point start = Clock::now();
    agent.Start();
    RR_RETURN_IF_ERROR(agent.Connect().Commit(Transaction()).status());
    Row("{} groups | {} | {:.2f} | {:.0f}% | {:.2f}", groups, costs.peak_memory.value_or(0) / kMiB,
        SecondsSince(start), 100 * full_rate / empty_rate,
        static_cast<double>(costs.bytes_written.value_or(0)) / payload);
  }
  return absl::OkStatus();
}

std::vector<Command> Commands() {
  std::vector<Command> commands = {
      {"commit", "", "Beside Redis, SQLite and MariaDB", "rounds duration", CompareCommits},
      {"drain", "", "Beside a direct publisher and Shovel", "messages", CompareDraining},
      {"consume", "", "Beside a plain consumer and MariaDB", "messages", CompareConsuming},
      {"latency", "", "Beside a direct publish", "", CompareLatency},
      {"backlog", "", "What a large backlog costs", "backlog", MeasureBacklog}};
  const auto run_all = [commands](const Operands& none) {
    for (const Command& command : commands) {
      RR_RETURN_IF_ERROR(command.run(none));
      fmt::print("\n");
    }
    return absl::OkStatus();
  };
  commands.push_back({"all", "", "All of these", "rounds duration messages backlog", run_all});
  return commands;
}

}  // namespace
}  // namespace rr::bench

int main(int argc, char** argv) {
  return rr::RunCommand({"rr-compare", rr::bench::kUsage, __FILE__}, "", rr::bench::Commands(),
                        argc, argv);
}
