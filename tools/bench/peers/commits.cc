// Commits, beside the peers that sync.
#include "tests/support/agent_process.h"
#include "tools/bench/agent_runs.h"
#include "tools/bench/peers/chart.h"
#include "tools/bench/peers/comparisons.h"
#include "tools/bench/peers/contest.h"
#include "tools/bench/peers/stores.h"

namespace rr::bench {
namespace {

using testing::AgentProcess;

Contestant Agent(const Load& load, const std::vector<std::string>& environment = {},
                 const Extras& extras = {}) {
  return [=] {
    return Commit(AgentProcess({kRoomyStore}, environment).socket(), load, extras).value();
  };
}

Contestant Rival(const Load& load, const std::function<std::unique_ptr<Peer>()>& start) {
  return [=] {
    const std::unique_ptr<Peer> peer = start();
    return RunLoad(load, [&] { return peer->Connect(); }).value();
  };
}

Contestant Redis(const Load& load, const std::vector<std::string>& environment = {}) {
  return Rival(load, [=] { return StartRedis(environment); });
}

std::string NameOf(const Load& load) {
  return fmt::format("{} × {}, {}", load.clients, load.in_flight, FormatSize(load.body_bytes));
}

std::vector<double> Race(const Effort& effort, const std::string& name,
                         const std::vector<Contestant>& contestants) {
  std::string cells;
  std::vector<double> rates;
  for (const Result& result : Medians(effort.rounds, contestants)) {
    cells += fmt::format(" | {:.0f} ({:.1f})", rates.emplace_back(result.rate()),
                         result.latencies.QuantileMs(0.99));
  }
  Row("{}{}", name, cells);
  return rates;
}

std::vector<Load> Timed(const Effort& effort, std::vector<Load> loads) {
  for (Load& load : loads) load.duration = effort.duration;
  return loads;
}

}  // namespace

absl::Status CompareCommits(const Effort& effort, const std::string& chart) {
  Heading("Commits a second (p99 in ms); clients × in flight | Agent | Redis | SQLite | MariaDB");
  std::vector<Panel> panels;
  for (const Load& load : Timed(
           effort,
           {{}, {.clients = 16}, {.in_flight = 256}, {.in_flight = 256, .body_bytes = 4 * kKiB}})) {
    panels.push_back({NameOf(load), Race(effort, NameOf(load),
                                         {Agent(load), Redis(load), Rival(load, StartSqlite),
                                          Rival(load, [] { return StartMariaDb(); })})});
  }
  if (chart.empty()) return absl::OkStatus();
  testing::WriteFile(chart, DrawChart("Synced commits a second, by clients × commits in flight",
                                      {"Agent", "Redis", "SQLite", "MariaDB"}, panels));
  return absl::OkStatus();
}

absl::Status CompareShapes(const Effort& effort) {
  Heading("Other shapes | Agent | Redis | SQLite");
  for (const Load& load : Timed(effort, {{.in_flight = 256, .body_bytes = 16},
                                         {.clients = 4, .in_flight = 16, .body_bytes = 1500},
                                         {.in_flight = 16, .body_bytes = 64 * kKiB},
                                         {.in_flight = 2, .body_bytes = 8 * kMiB},
                                         {.clients = 100}})) {
    Race(effort, NameOf(load), {Agent(load), Redis(load), Rival(load, StartSqlite)});
  }
  // So many writers would starve each other of SQLite's lock.
  const Load crowd{.clients = 1000, .duration = effort.duration};
  Race(effort, NameOf(crowd), {Agent(crowd), Redis(crowd)});

  Heading("With 10 ms added to each sync | Agent | Redis");
  const std::vector<std::string> slow = {
      "LD_PRELOAD=" + testing::BuiltProgram("librr_sync_faults.so"), "RR_SYNC_DELAY_MS=10"};
  for (const Load& load : Timed(
           effort, {{}, {.clients = 2}, {.clients = 16}, {.clients = 1000}, {.in_flight = 256}})) {
    Race(effort, NameOf(load), {Agent(load, slow), Redis(load, slow)});
  }
  return absl::OkStatus();
}

absl::Status CompareFeatures(const Effort& effort) {
  const auto on_message = [](auto change) -> Extras {
    return
        [=](api::Commit& commit, uint64_t number) { change(*commit.mutable_messages(0), number); };
  };
  const Extras conditions = [](api::Commit& commit, uint64_t /*number*/) {
    if (commit.require().empty()) commit.add_require()->set_key("paused");
    commit.mutable_writes(0)->mutable_add()->set_delta(1);
    commit.mutable_writes(0)->mutable_add()->set_min(0);
  };
  const Extras priorities =
      on_message([](api::Message& message, uint64_t number) { message.set_priority(number % 10); });
  const Extras ttls = on_message([](api::Message& message, uint64_t number) {
    message.mutable_ttl()->set_seconds(static_cast<int64_t>(3600 + number % 7 * 600));
  });
  const Extras headers = on_message([](api::Message& message, uint64_t number) {
    message.set_content_type("application/cbor");
    (*message.mutable_headers())["site"].set_text("plant-7");
    (*message.mutable_headers())["sensor"].set_integer(static_cast<int64_t>(number % 40));
  });
  const Load plain{.in_flight = 256, .duration = effort.duration};
  Load keyed = plain;
  keyed.idempotent = true;
  Load grouped = plain;
  grouped.groups = 10'000;

  Heading("One client with 256 in flight, each commit with | Agent");
  Race(effort, "Nothing more", {Agent(plain)});
  Race(effort, "A random idempotency key", {Agent(keyed)});
  Race(effort, "A condition and a bounded add", {Agent(plain, {}, conditions)});
  Race(effort, "One of 10,000 groups", {Agent(grouped)});
  Race(effort, "One of 10 priorities", {Agent(plain, {}, priorities)});
  Race(effort, "A ttl", {Agent(plain, {}, ttls)});
  Race(effort, "Two headers and a property", {Agent(plain, {}, headers)});
  return absl::OkStatus();
}

}  // namespace rr::bench
