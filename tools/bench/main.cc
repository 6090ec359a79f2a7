#include <gflags/gflags.h>

#include "agent/protocol/limits.h"
#include "base/program.h"
#include "base/status.h"
#include "tools/bench/agent_runs.h"

DEFINE_string(socket, "", "The agent's socket (or RR_SOCKET)");
DEFINE_uint32(clients, 16, "Connections, each with its own thread");
DEFINE_uint32(in_flight, 1, "Unanswered commits on each");
DEFINE_string(size, "256", "A message's body");
DEFINE_string(duration, "3s", "How long to run");
DEFINE_uint32(groups, 0, "Groups for each client; 0 leaves messages ungrouped");
DEFINE_bool(idempotent, false, "Give each commit a random idempotency key");
DEFINE_bool(json, false, "Print one JSON object");

namespace rr::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kUsage =
    R"(Measures an agent. Use a scratch one: the commits are real, and their messages
go to a queue called rr-bench.

  rr-bench commit --socket=/tmp/rr.sock --clients=16
)";

Load ReadLoad() {
  return {.body_bytes = SizeFlag("size", 0, limits::kPayloadBytes),
          .duration = DurationFlag("duration", 1ms, 24h),
          .groups = FLAGS_groups,
          .idempotent = FLAGS_idempotent};
}

void Print(std::string_view noun, const Result& result, const Costs& before, const Costs& after) {
  const auto each = [&](uint64_t bytes) {
    return static_cast<double>(bytes) / static_cast<double>(std::max<uint64_t>(result.count, 1));
  };
  std::vector<std::pair<std::string, std::string>> figures = {
      {std::string(noun), std::to_string(result.count)},
      {"seconds", fmt::format("{:.3f}", result.seconds)},
      {fmt::format("{}_per_second", noun), fmt::format("{:.1f}", result.rate())}};
  if (result.latencies.count() > 0) {
    figures.emplace_back("p50_ms", fmt::format("{:.3f}", result.latencies.QuantileMs(0.5)));
    figures.emplace_back("p99_ms", fmt::format("{:.3f}", result.latencies.QuantileMs(0.99)));
  }
  if (after.peak_memory) {
    figures.emplace_back("peak_memory_mib", std::to_string(*after.peak_memory / kMiB));
  }
  if (before.bytes_written && after.bytes_written) {
    figures.emplace_back("bytes_written_each",
                         fmt::format("{:.0f}", each(*after.bytes_written - *before.bytes_written)));
  }
  figures.emplace_back("bytes_sent_each",
                       fmt::format("{:.0f}", each(after.bytes_sent - before.bytes_sent)));

  std::string text;
  for (const auto& [name, value] : figures) {
    text += FLAGS_json ? fmt::format("{}\"{}\":{}", text.empty() ? '{' : ',', name, value)
                       : fmt::format("{:<22}{}\n", name, value);
  }
  fmt::print("{}{}", text, FLAGS_json ? "}\n" : "");
}

template <class Run>
auto Measuring(std::string_view noun, Run run) {
  return [=](const Operands& /*none*/) {
    const std::string socket = RequiredFlag("socket", "RR_SOCKET");
    const absl::StatusOr<Costs> before = ReadCosts(socket);
    const absl::StatusOr<Result> result = before.ok() ? run(socket) : before.status();
    const absl::StatusOr<Costs> after = result.ok() ? ReadCosts(socket) : result.status();
    if (after.ok()) Print(noun, *result, *before, *after);
    return after.status();
  };
}

std::vector<Command> Commands() {
  const auto commit = [](const std::string& socket) {
    Load load = ReadLoad();
    load.clients = CountFlag("clients", 1, 2000);
    load.in_flight = CountFlag("in_flight", 1, 100'000);
    return Commit(socket, load);
  };
  const auto round_trip = [](const std::string& socket) { return RoundTrip(socket, ReadLoad()); };
  return {{"commit", "", "Durable commits, each of one key and one message",
           "clients in_flight size duration groups idempotent", Measuring("commits", commit)},
          {"drain", "", "The present backlog, until it is gone", "", Measuring("messages", Drain)},
          {"consume", "", "What waits at the broker, with a write in each ack", "",
           Measuring("messages", Consume)},
          {"end-to-end", "", "From a commit, through the broker, to its ack",
           "size duration groups", Measuring("messages", round_trip)}};
}

}  // namespace
}  // namespace rr::bench

int main(int argc, char** argv) {
  return rr::RunCommand({"rr-bench", rr::bench::kUsage, __FILE__}, "socket json",
                        rr::bench::Commands(), argc, argv);
}
