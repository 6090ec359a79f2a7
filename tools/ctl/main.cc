#include <gflags/gflags.h>

#include "agent/client/client.h"
#include "base/program.h"
#include "base/status.h"
#include "tools/ctl/status_screen.h"

DEFINE_string(socket, "", "The agent's socket (or RR_SOCKET)");
DEFINE_bool(json, false, "Print one JSON object a line");

namespace rr::ctl {
namespace {

constexpr std::string_view kUsage = R"(Talks to a running agent.

  rr-ctl --socket=/run/rr.sock status

Commands:
  status  The link, the backlog, and what holds it up
)";

absl::Status ShowStatus(const std::string& socket) {
  absl::StatusOr<Client> agent = Client::Connect(socket);
  RR_RETURN_IF_ERROR(agent.status());
  const absl::StatusOr<api::StatusReply> status = agent->Status();
  RR_RETURN_IF_ERROR(status.status());
  std::string text;
  if (FLAGS_json) {
    AppendFrame(Framing::kJsonLines, *status, text);
  } else {
    text = StatusScreen(*status);
  }
  fmt::print("{}", text);
  return absl::OkStatus();
}

}  // namespace
}  // namespace rr::ctl

int main(int argc, char** argv) {
  const auto words = rr::StartProgram({"rr-ctl", rr::ctl::kUsage, __FILE__}, argc, argv);
  if (words != std::vector<std::string>{"status"}) rr::UsageError("expected the command status");
  return rr::ExitStatus(rr::ctl::ShowStatus(rr::RequiredFlag("socket", "RR_SOCKET")));
}
