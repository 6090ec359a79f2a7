// What the agent takes of memory and of the disk's life.
#include "base/status.h"
#include "tests/support/agent_process.h"
#include "tools/bench/agent_runs.h"
#include "tools/bench/peers/comparisons.h"
#include "tools/bench/peers/contest.h"

namespace rr::bench {

using testing::AgentProcess;

absl::Status MeasureBacklog(uint64_t messages) {
  constexpr uint64_t kSample = 300'000;
  Heading(fmt::format(
      "Backlog of {} | Peak memory, MiB | First commit after `kill -9`, s | Commit rate against an "
      "empty store's | Bytes written per payload byte",
      messages));
  for (const uint32_t groups : {0, 100'000}) {
    AgentProcess agent({kRoomyStore});
    const auto rate = [&](uint64_t count) {
      return Commit(agent.socket(), Pipelined(count, groups)).value().rate();
    };
    const double empty_rate = rate(kSample);
    rate(messages - kSample);
    const double full_rate = rate(kSample);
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

// In bursts, since the agent can commit faster than a broker on the same machine takes messages.
absl::Status MeasureWritesOnline(const Effort& effort) {
  const Load burst = Pipelined(2048);
  const testing::Broker broker;
  const AgentProcess agent({BrokerFlag(broker)});
  uint64_t sent = 0;
  for (; sent < effort.messages; sent += burst.count) {
    RR_RETURN_IF_ERROR(Commit(agent.socket(), burst).status());
    if (!agent.WaitForEmptyOutbox()) return Failure("the outbox did not drain");
  }
  Heading("While the link keeps up | Bytes written per payload byte");
  Row("Bursts of {} | {:.2f}", burst.count,
      static_cast<double>(ReadCosts(agent.socket()).value().bytes_written.value_or(0)) /
          static_cast<double>(sent * burst.body_bytes));
  return absl::OkStatus();
}

}  // namespace rr::bench
