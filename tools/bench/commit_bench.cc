#include "tools/bench/commit_bench.h"

#include <deque>
#include <random>
#include <thread>
#include <vector>

#include "agent/client/client.h"
#include "base/status.h"
#include "base/system.h"

namespace rr::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kName = "rr-bench";
constexpr uint64_t kKeysPerClient = 1000;
// Far more than a compressor looks back over.
constexpr size_t kNoiseBytes = 16 * kMiB;

std::string Noise(size_t bytes) {
  std::mt19937_64 random(SystemRandom());
  std::string noise(bytes, '\0');
  for (char& byte : noise) byte = static_cast<char>(random());
  return noise;
}

class Committer {
 public:
  Committer(const CommitLoad& load, uint32_t number, Client client, const std::string& noise)
      : load_(load), number_(number), client_(std::move(client)), noise_(noise) {
    request_.mutable_commit()->add_writes();
    request_.mutable_commit()->add_messages()->set_routing_key(kName);
  }

  void Run(Clock::time_point until) { status_ = Loop(until); }

  const absl::Status& status() const { return status_; }
  const Latencies& latencies() const { return latencies_; }

 private:
  absl::Status Loop(Clock::time_point until) {
    std::deque<Clock::time_point> sent;
    for (Clock::time_point now = Clock::now(); now < until || !sent.empty();) {
      while (now < until && sent.size() < load_.in_flight) {
        RR_RETURN_IF_ERROR(client_.pipeline().Send(NextRequest()));
        sent.push_back(now);
      }
      const absl::StatusOr<api::Response> reply = client_.pipeline().NextReply();
      RR_RETURN_IF_ERROR(reply.status());
      if (reply->has_error()) return Failure("{}", reply->error().message());
      now = Clock::now();
      latencies_.Add(now - sent.front());
      sent.pop_front();
    }
    return absl::OkStatus();
  }

  const api::Request& NextRequest() {
    ++count_;
    api::Commit& commit = *request_.mutable_commit();
    if (load_.idempotent) commit.set_idempotency_key(fmt::format("{:x}", random_()));
    api::Write& write = *commit.mutable_writes(0);
    write.set_key(fmt::format("{}/{}", number_, count_ % kKeysPerClient));
    write.mutable_put()->set_bytes(std::to_string(count_));
    api::Message& message = *commit.mutable_messages(0);
    if (load_.groups > 0) message.set_group(fmt::format("{}/{}", number_, count_ % load_.groups));
    message.mutable_body()->mutable_bytes()->assign(noise_, random_() % kNoiseBytes,
                                                    load_.body_bytes);
    return request_;
  }

  const CommitLoad& load_;
  const uint32_t number_;
  Client client_;
  const std::string& noise_;
  std::mt19937_64 random_{SystemRandom()};
  api::Request request_;
  uint64_t count_ = 0;
  Latencies latencies_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Result> RunCommits(const CommitLoad& load) {
  const std::string noise = Noise(kNoiseBytes + load.body_bytes);
  std::deque<Committer> committers;
  for (uint32_t i = 0; i < load.clients; ++i) {
    absl::StatusOr<Client> client = Client::Connect(load.socket, kName);
    RR_RETURN_IF_ERROR(client.status());
    if (i == 0) {
      api::Declare declare;
      declare.add_queues()->set_name(kName);
      RR_RETURN_IF_ERROR(client->Declare(declare));
    }
    committers.emplace_back(load, i, *std::move(client), noise);
  }

  const Clock::time_point start = Clock::now();
  {
    std::vector<std::jthread> threads;
    threads.reserve(committers.size());
    for (Committer& committer : committers) {
      threads.emplace_back([&] { committer.Run(start + load.duration); });
    }
  }
  Result result{std::chrono::duration<double>(Clock::now() - start).count()};
  for (const Committer& committer : committers) {
    RR_RETURN_IF_ERROR(committer.status());
    result.latencies.Add(committer.latencies());
  }
  return result;
}

}  // namespace rr::bench
