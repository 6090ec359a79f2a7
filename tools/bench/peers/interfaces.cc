// The same readings, as text, through each way into a store and out of it. Times include the start
// of each program.
#include <glog/logging.h>

#include <random>

#include "absl/strings/escaping.h"
#include "base/status.h"
#include "base/system.h"
#include "tests/support/agent_process.h"
#include "tools/bench/agent_runs.h"
#include "tools/bench/peers/comparisons.h"
#include "tools/bench/peers/contest.h"

namespace rr::bench {
namespace {

using testing::AgentProcess;
using testing::BuiltProgram;
using Lines = std::vector<std::string>;

Lines Readings(uint32_t count) {
  std::mt19937_64 random(SystemRandom());
  Lines readings(count);
  for (std::string& reading : readings) {
    reading = fmt::format(R"({{"sensor":"line-{}","unit":"°C","samples":[0)", random() % 40);
    for (uint64_t samples = random() % 70; samples > 0; --samples) {
      reading += fmt::format(",{}.{}", random() % 100, random() % 100);
    }
    reading += "]}";
  }
  return readings;
}

std::string AsLines(const Lines& readings) {
  std::string text;
  for (const std::string& reading : readings) text.append(reading).push_back('\n');
  return text;
}

std::string AsRequests(const Lines& readings) {
  std::string text = fmt::format(R"({{"hello":{{"application":"{}"}}}})", kName) + '\n';
  for (size_t i = 0; i < readings.size(); ++i) {
    text += fmt::format(R"({{"commit":{{"writes":[{{"key":"{}","put":{{"text":"{}"}}}}],)"
                        R"("messages":[{{"routing_key":"{}","body":{{"text":"{}"}}}}]}}}})",
                        i % 1000, i, kName, absl::Utf8SafeCEscape(readings[i])) +
            '\n';
  }
  return text;
}

Result Time(uint64_t count, const Lines& command, const std::string& input = "") {
  testing::Process process(command, input);
  const Clock::time_point start = Clock::now();
  CHECK(process.Wait(std::chrono::minutes(10)) == 0) << command[0] << ": " << process.err();
  return {count, SecondsSince(start)};
}

Result CommitWithClient(const AgentProcess& agent, const Lines& readings) {
  const Clock::time_point start = Clock::now();
  Client client = agent.Connect(kName);
  Pipeline& pipeline = client.pipeline();
  api::Request request;
  for (size_t i = 0; i < readings.size() || pipeline.unanswered() > 0;) {
    if (i == readings.size() || pipeline.unanswered() == 256) {
      CHECK(pipeline.NextReply().value().has_commit());
      continue;
    }
    Transaction transaction;
    transaction.Put(std::to_string(i % 1000), std::to_string(i)).Send("", kName, readings[i]);
    *request.mutable_commit() = std::move(transaction).commit();
    CHECK(pipeline.Send(request).ok());
    ++i;
  }
  return {readings.size(), SecondsSince(start)};
}

}  // namespace

absl::Status CompareInterfaces(const Effort& effort) {
  const Lines readings = Readings(effort.messages);
  const uint64_t count = readings.size();
  std::optional<AgentProcess> agent;
  const auto show = [&](std::string_view name, const Contestant& run) {
    Row("{} | {:.0f}", name, Medians(effort.rounds, {run})[0].rate());
  };
  const auto fill = [&](std::string_view name, const Contestant& run) {
    show(name, [&] {
      agent.emplace(Lines{kRoomyStore});
      const Result result = run();
      CHECK_EQ(agent->Status().outbox().pending(), count);
      return result;
    });
  };
  const auto read = [&](std::string_view name, Lines command) {
    command[0] = BuiltProgram(command[0]);
    command.push_back("--data_dir=" + agent->data_dir());
    show(name, [&] { return Time(count, command); });
  };

  Heading("Interface | Messages a second");
  fill("C++ client, 256 in flight", [&] { return CommitWithClient(*agent, readings); });
  fill("JSON lines, through `socat`", [&] {
    return Time(count, {"socat", "-b65536", "-t60", "-", "UNIX-CONNECT:" + agent->socket()},
                AsRequests(readings));
  });
  fill("Python client, 256 in flight", [&] {
    return Time(count,
                {"env", "PYTHONPATH=" + testing::SourceFile("agent/client/python"), "python3", "-B",
                 testing::SourceFile("tools/bench/peers/commit_lines.py"), agent->socket()},
                AsLines(readings));
  });
  fill("`rr-ctl send --lines`", [&] {
    return Time(count,
                {BuiltProgram("rr-ctl"), "send", "--lines", "--routing_key=readings",
                 "--application=meter", "--socket=" + agent->socket()},
                AsLines(readings));
  });
  read("`rr-dump outbox`", {"rr-dump", "outbox"});
  read("`rr-dump outbox --json`", {"rr-dump", "outbox", "--json"});
  read("`rr-dump verify`", {"rr-dump", "verify"});
  read("`rr-sql export`", {"rr-sql", "export", "--gateway=bench"});
  return absl::OkStatus();
}

}  // namespace rr::bench
