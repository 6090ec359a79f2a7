#include <gflags/gflags.h>

#include "base/program.h"
#include "base/status.h"
#include "tools/bench/peers/comparisons.h"

DEFINE_uint32(rounds, 3, "Runs of each measurement; the median is shown");
DEFINE_string(duration, "2s", "Of each run of commits");
DEFINE_uint32(messages, 100'000, "In each other run");
DEFINE_uint32(backlog, 1'000'000, "Messages in the backlog");
DEFINE_string(chart, "", "An SVG file to draw the commits in");

namespace rr::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kUsage = "Measures the agent beside its peers, all of them private.\n";

auto WithEffort(const std::function<absl::Status(const Effort&)>& compare) {
  return [=](const Operands& /*none*/) {
    return compare({.rounds = CountFlag("rounds", 1, 99),
                    .duration = DurationFlag("duration", 100ms, 1min),
                    .messages = CountFlag("messages", 1000, 2'000'000)});
  };
}

std::vector<Command> Commands() {
  std::vector<Command> commands = {
      {"commit", "", "Beside Redis, SQLite and MariaDB", "rounds duration chart",
       WithEffort([](const Effort& effort) { return CompareCommits(effort, FLAGS_chart); })},
      {"shapes", "", "Commits of other sizes, from more clients, and with slow syncs",
       "rounds duration", WithEffort(CompareShapes)},
      {"features", "", "What each feature of a commit costs", "rounds duration",
       WithEffort(CompareFeatures)},
      {"interfaces", "", "Each client and tool", "rounds messages", WithEffort(CompareInterfaces)},
      {"drain", "", "Beside a direct publisher and Shovel", "rounds messages",
       WithEffort(CompareDraining)},
      {"consume", "", "Beside a plain consumer and MariaDB", "rounds messages",
       WithEffort(CompareConsuming)},
      {"latency", "", "Beside a direct publish", "",
       [](const Operands& /*none*/) { return CompareLatency(); }},
      {"backlog", "", "What a large backlog costs", "backlog",
       [](const Operands& /*none*/) {
         return MeasureBacklog(CountFlag("backlog", 400'000, 15'000'000));
       }},
      {"wear", "", "What is written while the link keeps up", "messages",
       WithEffort(MeasureWritesOnline)}};
  const auto run_all = [commands](const Operands& none) {
    for (const Command& command : commands) RR_RETURN_IF_ERROR(command.run(none));
    return absl::OkStatus();
  };
  commands.push_back(
      {"all", "", "All of these", "rounds duration chart messages backlog", run_all});
  return commands;
}

}  // namespace
}  // namespace rr::bench

int main(int argc, char** argv) {
  return rr::RunCommand({"rr-compare", rr::bench::kUsage, __FILE__}, "", rr::bench::Commands(),
                        argc, argv);
}
