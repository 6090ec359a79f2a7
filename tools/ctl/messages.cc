// send and receive.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/status.h"
#include "tools/ctl/arguments.h"
#include "tools/ctl/commands.h"
#include "tools/ctl/console.h"
#include "tools/ctl/line_sender.h"

namespace rr::ctl {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint32_t kLargestBatch = 512;
// Batches grow only while they are this quick, so that a slow reader stays within its leases.
constexpr Duration kBatchTime{200};
// How soon an interrupt is noticed.
constexpr Duration kLongestWait{250};

api::Message MessageFromFlags() {
  api::Message message;
  message.set_exchange(TextFlag("exchange"));
  message.set_routing_key(TextFlag("routing_key"));
  if (message.exchange().empty() && message.routing_key().empty()) {
    UsageError("give --exchange, or a queue's name as --routing_key");
  }
  CheckExclusive({"group", "delay"});
  CheckExclusive({"group", "replace_key"});
  message.set_group(TextFlag("group"));
  *message.mutable_headers() = TableFlag("header");
  message.set_content_type(TextFlag("content_type"));
  message.set_content_encoding(TextFlag("content_encoding"));
  message.set_correlation_id(TextFlag("correlation_id"));
  message.set_reply_to(TextFlag("reply_to"));
  message.set_type(TextFlag("type"));
  message.set_priority(CountFlag("priority", 0, 9));
  message.set_max_attempts(CountFlag("max_attempts", 0, UINT32_MAX));
  if (const auto ttl = GivenDuration("ttl")) *message.mutable_ttl() = ApiDuration(*ttl);
  if (const auto delay = GivenDuration("delay")) *message.mutable_delay() = ApiDuration(*delay);
  message.set_droppable(SwitchFlag("droppable"));
  message.set_replace_key(TextFlag("replace_key"));
  return message;
}

absl::Status SendLines(api::Message pattern) {
  CheckExclusive({"lines", "idempotency_key"});
  absl::StatusOr<Input> input = Input::Open(GivenFlag("file"));
  RR_RETURN_IF_ERROR(input.status());
  absl::StatusOr<Client> agent = Client::Connect(SocketFlag(), SenderFlag());
  RR_RETURN_IF_ERROR(Explain("0 lines committed", agent.status()));
  CatchInterrupts();
  LineSender sender(*agent, std::move(pattern));
  const absl::Status status = sender.Run(*input);

  const LinesReport& report = sender.report();
  const std::string count = Counted(report.committed(), "line") + " committed";
  if (status.ok()) return Print(SwitchFlag("json") ? JsonLine(report) : count + '\n');
  if (SwitchFlag("json")) Print(JsonLine(report)).IgnoreError();
  return Explain(report.in_doubt() > 0
                     ? fmt::format("{}, and the next {} in doubt", count, report.in_doubt())
                     : fmt::format("{}, and none from line {} on", count, report.last_line() + 1),
                 status);
}

std::string Render(api::Delivery delivery, bool json) {
  delivery.clear_receipt();
  delivery.clear_follows();
  if (json) return JsonLine(delivery);
  if (delivery.has_event()) {
    return Printable(fmt::format("{} {}: {}", delivery.message_id(),
                                 api::Delivery::Event::Kind_Name(delivery.event().kind()),
                                 delivery.event().reason())) +
           '\n';
  }
  const std::string& body = Bytes(delivery.body());
  return (OutputIsTerminal() ? Printable(body) : body) + '\n';
}

// Acks those that were written whole. The rest come again once the connection has closed.
absl::Status PrintAndAck(Client& agent, const api::ReceiveReply& batch) {
  const bool json = SwitchFlag("json");
  Transaction acks;
  absl::Status printed;
  for (const api::Delivery& delivery : batch.deliveries()) {
    printed = Print(Render(delivery, json));
    if (!printed.ok()) break;
    acks.Ack(delivery);
  }
  if (acks.commit().acks().empty()) return printed;
  // The ack will outlast a power cut, so a file must too. A pipe or a terminal cannot be synced.
  if (fdatasync(STDOUT_FILENO) != 0 && errno != EINVAL && errno != EROFS) {
    return SystemError("cannot sync the output");
  }
  RR_RETURN_IF_ERROR(Explain(fmt::format("the last {} printed may be delivered again",
                                         Counted(acks.commit().acks_size(), "message")),
                             agent.Commit(acks).status()));
  return printed;
}

// Returns how many it took: `count`, unless it is interrupted or none comes for `wait`.
absl::StatusOr<uint64_t> Take(Client& agent, const std::string& queue, uint64_t count,
                              Duration wait) {
  uint64_t taken = 0;
  uint64_t max = 1;
  for (auto deadline = Clock::now() + wait; taken < count && !Interrupted();) {
    const auto left = std::chrono::ceil<Duration>(deadline - Clock::now());
    const absl::StatusOr<api::ReceiveReply> batch = agent.Receive(
        queue, std::min(max, count - taken), std::clamp(left, Duration::zero(), kLongestWait));
    if (absl::IsNotFound(batch.status())) {
      // A subscription that was ended goes with its last message.
      if (taken > 0) break;
      return Failure("{}; see rr-ctl subscribe --help", Reason(batch.status()));
    }
    RR_RETURN_IF_ERROR(batch.status());
    const Clock::time_point start = Clock::now();
    if (batch->deliveries().empty()) {
      if (start >= deadline) break;
      continue;
    }
    RR_RETURN_IF_ERROR(PrintAndAck(agent, *batch));
    taken += batch->deliveries_size();
    max = Clock::now() - start > kBatchTime ? (max + 1) / 2
                                            : std::min<uint64_t>(2 * max, kLargestBatch);
    deadline = Clock::now() + wait;
  }
  return taken;
}

}  // namespace

absl::Status Send(const Operands& body) {
  api::Message message = MessageFromFlags();
  if (SwitchFlag("lines")) {
    if (!body.empty()) UsageError("--lines reads standard input or --file, and takes no BODY");
    return SendLines(std::move(message));
  }
  absl::StatusOr<std::string> bytes = PayloadArgument(body, 0);
  RR_RETURN_IF_ERROR(bytes.status());
  message.mutable_body()->set_bytes(*std::move(bytes));
  api::Request request;
  request.mutable_commit()->set_idempotency_key(TextFlag("idempotency_key"));
  *request.mutable_commit()->add_messages() = std::move(message);
  const absl::StatusOr<api::Response> reply = Call(SenderFlag(), std::move(request));
  RR_RETURN_IF_ERROR(reply.status());
  const std::string& id = reply->commit().message_ids(0);
  return Explain(id + " is committed",
                 Print(SwitchFlag("json") ? JsonLine(reply->commit()) : id + '\n'));
}

absl::Status Receive(const Operands& queue) {
  CheckExclusive({"count", "all", "follow"});
  CheckExclusive({"follow", "wait"});
  const bool follow = SwitchFlag("follow");
  const bool counted = !follow && !SwitchFlag("all");
  const uint64_t count = counted ? CountFlag("count", 1, UINT32_MAX) : UINT64_MAX;
  const Duration wait =
      follow ? kLongestDuration : DurationFlag("wait", Duration::zero(), kLongestDuration);
  // The socket would take a closed output's number, and be written to in its place.
  if (fcntl(STDOUT_FILENO, F_GETFD) < 0) return SystemError("cannot write the output");
  absl::StatusOr<Client> agent = Client::Connect(SocketFlag(), OwnerFlag());
  RR_RETURN_IF_ERROR(agent.status());
  // Dying of either would leave what has been printed unacked.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  CatchInterrupts();
  const absl::StatusOr<uint64_t> taken = Take(*agent, Text("QUEUE", queue[0]), count, wait);
  RR_RETURN_IF_ERROR(taken.status());
  if (!counted || *taken == count) return absl::OkStatus();
  return Failure("received {} of {}: {}", *taken, Counted(count, "message"),
                 Interrupted() ? "interrupted" : "none came for " + FormatDuration(wait));
}

}  // namespace rr::ctl
