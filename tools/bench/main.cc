#include <gflags/gflags.h>

#include "agent/protocol/limits.h"
#include "base/program.h"
#include "base/status.h"
#include "tools/bench/commit_bench.h"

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

Commands:
  commit  Durable commits, each of one key and one message
)";

absl::Status MeasureCommits() {
  const CommitLoad load{.socket = RequiredFlag("socket", "RR_SOCKET"),
                        .clients = CountFlag("clients", 1, 2000),
                        .in_flight = CountFlag("in_flight", 1, 100'000),
                        .body_bytes = SizeFlag("size", 0, limits::kPayloadBytes),
                        .duration = DurationFlag("duration", 1ms, 24h),
                        .groups = FLAGS_groups,
                        .idempotent = FLAGS_idempotent};
  const absl::StatusOr<Result> result = RunCommits(load);
  RR_RETURN_IF_ERROR(result.status());
  const uint64_t commits = result->latencies.count();
  const double rate = static_cast<double>(commits) / result->seconds;
  const double p50 = result->latencies.QuantileMs(0.5);
  const double p99 = result->latencies.QuantileMs(0.99);
  if (FLAGS_json) {
    fmt::print(R"({{"clients":{},"in_flight":{},"size":{},"commits":{},"seconds":{:.3f},)"
               R"("commits_per_second":{:.1f},"p50_ms":{:.3f},"p99_ms":{:.3f}}})"
               "\n",
               load.clients, load.in_flight, load.body_bytes, commits, result->seconds, rate, p50,
               p99);
  } else {
    fmt::print("{:.0f} commits a second; p50 {:.2f} ms, p99 {:.2f} ms\n", rate, p50, p99);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace rr::bench

int main(int argc, char** argv) {
  const auto words = rr::StartProgram({"rr-bench", rr::bench::kUsage, __FILE__}, argc, argv);
  if (words != std::vector<std::string>{"commit"}) rr::UsageError("expected the command commit");
  return rr::ExitStatus(rr::bench::MeasureCommits());
}
