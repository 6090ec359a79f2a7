#include "tools/bench/agent_runs.h"

#include <atomic>
#include <fstream>
#include <thread>

#include "agent/client/client.h"
#include "agent/protocol/unix_socket.h"

namespace rr::bench {
namespace {

using namespace std::chrono_literals;

class AgentCommitter : public Committer {
 public:
  AgentCommitter(Client client, Extras extras)
      : client_(std::move(client)), extras_(std::move(extras)) {
    request_.mutable_commit()->add_writes();
    request_.mutable_commit()->add_messages()->set_routing_key(kName);
  }

  absl::Status Send(const Work& work) override {
    api::Commit& commit = *request_.mutable_commit();
    commit.set_idempotency_key(work.idempotency_key);
    commit.mutable_writes(0)->set_key(work.key);
    commit.mutable_writes(0)->mutable_put()->set_bytes(work.value);
    commit.mutable_messages(0)->set_group(work.group);
    commit.mutable_messages(0)->mutable_body()->mutable_bytes()->assign(work.body);
    if (extras_) extras_(commit, sent_++);
    return client_.pipeline().Send(request_);
  }

  absl::Status AwaitReply() override {
    const absl::StatusOr<api::Response> reply = client_.pipeline().NextReply();
    return reply.ok() && reply->has_error() ? StatusOf(reply->error()) : reply.status();
  }

 protected:
  Client client_;

 private:
  const Extras extras_;
  api::Request request_;
  uint64_t sent_ = 0;
};

class RoundTripper final : public AgentCommitter {
 public:
  using AgentCommitter::AgentCommitter;

  absl::Status AwaitReply() override {
    RR_RETURN_IF_ERROR(AgentCommitter::AwaitReply());
    const absl::StatusOr<api::ReceiveReply> reply = client_.Receive(kName, 1, 30s);
    RR_RETURN_IF_ERROR(reply.status());
    if (reply->deliveries().empty()) return Failure("no message came back; is the link up?");
    return client_.Commit(Transaction().Ack(reply->deliveries(0))).status();
  }
};

template <class Kind>
Connector ConnectorOf(const std::string& socket, const Extras& extras = {}) {
  return [=]() -> absl::StatusOr<std::unique_ptr<Committer>> {
    absl::StatusOr<Client> client = Client::Connect(socket, kName);
    RR_RETURN_IF_ERROR(client.status());
    return std::make_unique<Kind>(*std::move(client), extras);
  };
}

absl::StatusOr<Client> ConnectAndDeclare(const std::string& socket) {
  absl::StatusOr<Client> client = Client::Connect(socket, kName);
  api::Declare declare;
  declare.add_queues()->set_name(kName);
  if (client.ok()) RR_RETURN_IF_ERROR(client->Declare(declare));
  return client;
}

// Runs `run` while subscribed, so that other modes leave their messages at the broker.
absl::StatusOr<Result> Subscribed(const std::string& socket,
                                  const std::function<absl::StatusOr<Result>(Client&)>& run) {
  absl::StatusOr<Client> client = ConnectAndDeclare(socket);
  RR_RETURN_IF_ERROR(client.status());
  RR_RETURN_IF_ERROR(client->Subscribe(kName));
  absl::StatusOr<Result> result = run(*client);
  RR_RETURN_IF_ERROR(client->Unsubscribe(kName));
  return result;
}

absl::StatusOr<Result> ConsumeUntilQuiet(Client& client) {
  const Clock::time_point start = Clock::now();
  std::atomic<uint64_t> count = 0;
  Result result;
  std::stop_source quiet;
  const std::jthread watcher([&] {
    for (uint64_t seen = UINT64_MAX; std::exchange(seen, count) != count;) {
      std::this_thread::sleep_for(2s);
    }
    quiet.request_stop();
  });
  const auto handle = [&](const api::Delivery& delivery, Transaction& transaction) {
    transaction.Put(std::to_string(count++ % 1000), delivery.message_id());
    result.seconds = SecondsSince(start);
  };
  RR_RETURN_IF_ERROR(client.Consume(kName, handle, quiet.get_token()));
  result.count = count;
  if (result.count == 0) return Failure("the queue {} is empty; run `commit` first", kName);
  return result;
}

std::optional<uint64_t> ReadProc(pid_t pid, std::string_view file, std::string_view label) {
  std::ifstream lines(fmt::format("/proc/{}/{}", pid, file));
  uint64_t value = 0;
  for (std::string word; lines >> word;) {
    if (word == label && lines >> value) return value;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Result> Commit(const std::string& socket, const Load& load, const Extras& extras) {
  RR_RETURN_IF_ERROR(ConnectAndDeclare(socket).status());
  return RunLoad(load, ConnectorOf<AgentCommitter>(socket, extras));
}

absl::StatusOr<Result> Drain(const std::string& socket) {
  absl::StatusOr<Client> client = Client::Connect(socket);
  RR_RETURN_IF_ERROR(client.status());
  std::optional<std::pair<Clock::time_point, uint64_t>> start;
  for (;; std::this_thread::sleep_for(10ms)) {
    const absl::StatusOr<api::StatusReply> status = client->Status();
    RR_RETURN_IF_ERROR(status.status());
    const api::OutboxStatus& outbox = status->outbox();
    const bool up = status->link().state() == api::LinkStatus::UP;
    if (outbox.pending() == 0 && start) {
      return Result{outbox.confirmed() - start->second, SecondsSince(start->first)};
    }
    if (outbox.pending() == 0) {
      return Failure("there is no backlog; run `commit` with no broker first");
    }
    if (!outbox.refusals().empty()) return Failure("{}", outbox.refusals(0).reason());
    if (!up && status->link().state_seconds() > 10) return Failure("the link is not up");
    if (up && !start) start = {Clock::now(), outbox.confirmed()};
  }
}

absl::StatusOr<Result> Consume(const std::string& socket) {
  return Subscribed(socket, ConsumeUntilQuiet);
}

absl::StatusOr<Result> RoundTrip(const std::string& socket, const Load& load) {
  return Subscribed(socket, [&](Client& client) -> absl::StatusOr<Result> {
    const absl::StatusOr<api::ReceiveReply> stale = client.Receive(kName, 1, 1s);
    RR_RETURN_IF_ERROR(stale.status());
    if (!stale->deliveries().empty()) {
      return Failure("the queue {} is not empty; run `consume` first", kName);
    }
    return RunLoad(load, ConnectorOf<RoundTripper>(socket));
  });
}

absl::StatusOr<Costs> ReadCosts(const std::string& socket) {
  absl::StatusOr<Client> client = Client::Connect(socket);
  const absl::StatusOr<api::StatusReply> status = client.ok() ? client->Status() : client.status();
  RR_RETURN_IF_ERROR(status.status());
  const absl::StatusOr<Descriptor> connection = UnixSocket(socket, connect);
  RR_RETURN_IF_ERROR(connection.status());
  ucred agent{};
  socklen_t size = sizeof(agent);
  getsockopt(connection->get(), SOL_SOCKET, SO_PEERCRED, &agent, &size);
  Costs costs{ReadProc(agent.pid, "status", "VmHWM:"), ReadProc(agent.pid, "io", "write_bytes:"),
              status->link().bytes_sent()};
  if (costs.peak_memory) *costs.peak_memory *= kKiB;
  return costs;
}

}  // namespace rr::bench
