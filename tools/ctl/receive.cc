#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "base/status.h"
#include "tools/ctl/arguments.h"
#include "tools/ctl/commands.h"
#include "tools/ctl/console.h"

namespace rr::ctl {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint32_t kLargestBatch = 512;
// Batches grow only while they are this quick, so that a slow reader has little leased to it.
constexpr Duration kBatchTime{200};
// How soon an interrupt is noticed.
constexpr Duration kLongestWait{250};
// What leases are extended to while the reader is behind.
constexpr Duration kExtension = std::chrono::minutes(1);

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

bool OutputHasRoom(Duration patience) {
  pollfd room{STDOUT_FILENO, POLLOUT};
  return poll(&room, 1, static_cast<int>(patience.count())) > 0;
}

// Prints a batch, and acks the messages that were written whole. The rest come again once the
// connection has closed.
class Handover {
 public:
  Handover(Client& agent, const api::ReceiveReply& batch) : agent_(agent), batch_(batch) {}

  absl::Status Run() {
    absl::Status printed = PrintAll();
    RR_RETURN_IF_ERROR(AckPrinted());
    return printed;
  }

 private:
  absl::Status PrintAll() {
    const bool json = SwitchFlag("json");
    for (; printed_ < batch_.deliveries_size(); ++printed_) {
      const std::string text = Render(batch_.deliveries(printed_), json);
      // A pipe that has room takes this much without blocking.
      for (size_t at = 0; at < text.size(); at += PIPE_BUF) {
        RR_RETURN_IF_ERROR(AwaitRoom());
        RR_RETURN_IF_ERROR(Print(std::string_view(text).substr(at, PIPE_BUF)));
      }
    }
    return absl::OkStatus();
  }

  // However slow the reader is, no lease runs out.
  absl::Status AwaitRoom() {
    for (Duration patience{}; !OutputHasRoom(patience); patience = kLongestWait) {
      if (Interrupted()) return Failure("interrupted while the output was blocked");
      RR_RETURN_IF_ERROR(AckPrinted());
      if (Clock::now() >= extension_due_) RR_RETURN_IF_ERROR(ExtendLeases());
    }
    return absl::OkStatus();
  }

  absl::Status ExtendLeases() {
    extension_due_ = Clock::now() + kExtension / 3;
    api::Request request;
    *request.mutable_extend()->mutable_lease() = ApiDuration(kExtension);
    for (int i = printed_; i < batch_.deliveries_size(); ++i) {
      request.mutable_extend()->set_receipt(batch_.deliveries(i).receipt());
      RR_RETURN_IF_ERROR(agent_.Call(request).status());
    }
    return absl::OkStatus();
  }

  absl::Status AckPrinted() {
    if (acked_ == printed_) return absl::OkStatus();
    Transaction acks;
    for (; acked_ < printed_; ++acked_) acks.Ack(batch_.deliveries(acked_));
    // The ack will outlast a power cut, so a file must too. A pipe or a terminal cannot be synced.
    if (fdatasync(STDOUT_FILENO) != 0 && errno != EINVAL && errno != EROFS) {
      return SystemError("cannot sync the output");
    }
    return Explain(fmt::format("the last {} printed may be delivered again",
                               Counted(acks.commit().acks_size(), "message")),
                   agent_.Commit(acks).status());
  }

  Client& agent_;
  const api::ReceiveReply& batch_;
  int printed_ = 0;
  int acked_ = 0;
  Clock::time_point extension_due_;
};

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
    RR_RETURN_IF_ERROR(Handover(agent, *batch).Run());
    taken += batch->deliveries_size();
    max = Clock::now() - start > kBatchTime ? (max + 1) / 2
                                            : std::min<uint64_t>(2 * max, kLargestBatch);
    deadline = Clock::now() + wait;
  }
  return taken;
}

}  // namespace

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
