#include "tools/bench/load.h"

#include <deque>
#include <random>
#include <thread>
#include <vector>

#include "base/status.h"
#include "base/system.h"

namespace rr::bench {
namespace {

constexpr uint64_t kKeysPerClient = 1000;
// Far more than a compressor looks back over.
constexpr size_t kNoiseBytes = 16 * kMiB;

std::string Noise(size_t bytes) {
  std::mt19937_64 random(SystemRandom());
  std::string noise(bytes, '\0');
  for (char& byte : noise) byte = static_cast<char>(random());
  return noise;
}

struct Worker {
  absl::Status Run(const Load& load, std::string_view noise, Clock::time_point until) {
    std::mt19937_64 random(SystemRandom());
    std::deque<Clock::time_point> sent;
    uint64_t count = 0;
    Work work;
    for (Clock::time_point now = Clock::now();; sent.pop_front()) {
      for (; now < until && count < load.count && sent.size() < load.in_flight; ++count) {
        work.key = fmt::format("{}/{}", number, count % kKeysPerClient);
        work.value = std::to_string(count);
        work.body = noise.substr(random() % kNoiseBytes, load.body_bytes);
        if (load.groups > 0) work.group = fmt::format("{}/{}", number, count % load.groups);
        if (load.idempotent) work.idempotency_key = fmt::format("{:x}", random());
        RR_RETURN_IF_ERROR(committer->Send(work));
        sent.push_back(now);
      }
      if (sent.empty()) return absl::OkStatus();
      RR_RETURN_IF_ERROR(committer->AwaitReply());
      now = Clock::now();
      latencies.Add(now - sent.front());
    }
  }

  size_t number = 0;
  std::unique_ptr<Committer> committer;
  Latencies latencies;
  absl::Status status;
};

}  // namespace

absl::StatusOr<Result> RunLoad(const Load& load, const Connector& connect) {
  const std::string noise = Noise(kNoiseBytes + load.body_bytes);
  std::vector<Worker> workers;
  while (workers.size() < load.clients) {
    absl::StatusOr<std::unique_ptr<Committer>> committer = connect();
    RR_RETURN_IF_ERROR(committer.status());
    workers.push_back({workers.size(), *std::move(committer)});
  }

  const Clock::time_point start = Clock::now();
  {
    std::vector<std::jthread> threads;
    threads.reserve(workers.size());
    for (Worker& worker : workers) {
      threads.emplace_back([&] { worker.status = worker.Run(load, noise, start + load.duration); });
    }
  }
  Result result{.seconds = SecondsSince(start)};
  for (const Worker& worker : workers) {
    RR_RETURN_IF_ERROR(worker.status);
    result.latencies.Add(worker.latencies);
  }
  result.count = result.latencies.count();
  return result;
}

}  // namespace rr::bench
