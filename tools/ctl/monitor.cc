// status, health and drain. None of them hangs if the agent does.
#include <unistd.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/status.h"
#include "tools/ctl/arguments.h"
#include "tools/ctl/commands.h"
#include "tools/ctl/console.h"
#include "tools/ctl/health.h"
#include "tools/ctl/reports.pb.h"
#include "tools/ctl/status_screen.h"

namespace rr::ctl {
namespace {

using std::chrono::seconds;
using Clock = std::chrono::steady_clock;
using Answer = absl::StatusOr<api::StatusReply>;

constexpr seconds kAnswerTimeout{5};
constexpr Duration kDrainPoll{100};

// The client's calls have no time limit, so they are made on a thread that can be left behind.
class Probe {
 public:
  Answer Ask(Duration timeout) {
    // A question that is still open is waited for again, so threads do not pile up.
    if (!answer_.valid()) {
      std::packaged_task<Answer()> ask([socket = socket_]() -> Answer {
        absl::StatusOr<Client> agent = Client::Connect(socket, "", Duration::zero());
        RR_RETURN_IF_ERROR(agent.status());
        return agent->Status();
      });
      answer_ = ask.get_future();
      std::thread(std::move(ask)).detach();
    }
    if (answer_.wait_for(timeout) == std::future_status::ready) return answer_.get();
    return Failure("the agent at {} did not answer within {}", socket_, FormatDuration(timeout));
  }

 private:
  const std::string socket_ = SocketFlag();
  std::future<Answer> answer_;
};

Duration TimeoutFlag(Duration usual) {
  return GivenFlag("timeout") ? DurationFlag("timeout", Duration(1), kLongestDuration) : usual;
}

std::string Render(const api::StatusReply& status) {
  return SwitchFlag("json") ? JsonLine(status) : StatusScreen(status);
}

// Outlasts the agent's restarts.
absl::Status Watch(Probe& probe, Duration timeout) {
  const Duration interval = DurationFlag("interval", Duration(10), kLongestDuration);
  const bool json = SwitchFlag("json");
  const bool redraw = OutputIsTerminal() && !json;
  while (true) {
    const Answer status = probe.Ask(timeout);
    if (redraw) RR_RETURN_IF_ERROR(Print("\x1b[H\x1b[J"));
    if (status.ok()) {
      RR_RETURN_IF_ERROR(Print(Render(*status) + (json || redraw ? "" : "\n")));
    } else {
      Note(Reason(status.status()));
    }
    std::this_thread::sleep_for(interval);
  }
}

// A line a second for someone watching, and fewer for a log.
class Progress {
 public:
  void Show(const std::string& line) {
    if (Clock::now() < due_ || line == shown_) return;
    Note(shown_ = line);
    due_ = Clock::now() + seconds(isatty(STDERR_FILENO) != 0 ? 1 : 5);
  }

 private:
  std::string shown_;
  Clock::time_point due_;
};

}  // namespace

absl::Status ShowStatus(const Operands& /*none*/) {
  const Duration timeout = TimeoutFlag(kAnswerTimeout);
  Probe probe;
  if (SwitchFlag("watch")) return Watch(probe, timeout);
  if (GivenFlag("interval")) UsageError("--interval needs --watch");
  const Answer status = probe.Ask(timeout);
  RR_RETURN_IF_ERROR(status.status());
  return Print(Render(*status));
}

absl::Status CheckHealth(const Operands& /*none*/) {
  const Tolerance tolerance{.max_stall = DurationFlag("max_stall", seconds(1), kLongestDuration),
                            .max_age = GivenDuration("max_age")};
  const Answer status = Probe().Ask(TimeoutFlag(kAnswerTimeout));
  const std::vector<std::string> problems =
      status.ok() ? Problems(*status, tolerance) : std::vector{AsText(Reason(status.status()))};
  HealthReport report;
  report.set_healthy(problems.empty());
  std::string lines = problems.empty() ? "healthy\n" : "";
  for (const std::string& problem : problems) {
    report.add_problems(problem);
    lines += Printable(problem) + '\n';
  }
  RR_RETURN_IF_ERROR(Print(SwitchFlag("json") ? JsonLine(report) : lines));
  return problems.empty() ? absl::OkStatus() : Failure("unhealthy");
}

absl::Status Drain(const Operands& /*none*/) {
  const Duration timeout = TimeoutFlag(kLongestDuration);
  const Clock::time_point deadline = Clock::now() + timeout;
  Probe probe;
  Progress progress;
  Answer status = probe.Ask(std::min<Duration>(timeout, kAnswerTimeout));
  // An agent that goes away later may be restarting, but this is more likely a wrong socket.
  RR_RETURN_IF_ERROR(status.status());
  while (!status.ok() || status->outbox().pending() > 0) {
    const std::string line =
        status.ok() ? DrainProgress(*status) : std::string(Reason(status.status()));
    if (Clock::now() >= deadline) {
      return Failure("not drained after {}: {}", FormatDuration(timeout), line);
    }
    progress.Show(line);
    std::this_thread::sleep_for(kDrainPoll);
    status = probe.Ask(seconds(1));
  }
  if (status->outbox().failed() == 0) return Print("drained\n");
  return Failure("nothing is pending, but {} failed; see rr-dump outbox --state=failed",
                 Counted(status->outbox().failed(), "message"));
}

}  // namespace rr::ctl
