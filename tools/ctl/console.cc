#include "tools/ctl/console.h"

#include <unistd.h>

#include <csignal>
#include <iostream>

#include "absl/strings/ascii.h"
#include "agent/protocol/json.h"
#include "base/program.h"
#include "base/status.h"
#include "tools/ctl/arguments.h"

namespace rr::ctl {
namespace {

volatile std::sig_atomic_t interrupted = 0;

}  // namespace

std::string Counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string JsonLine(const google::protobuf::Message& message) {
  std::string line;
  AppendJson(message, line);
  return line + '\n';
}

bool OutputIsTerminal() {
  static const bool terminal = isatty(STDOUT_FILENO) != 0;
  return terminal;
}

absl::Status Print(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
    if (written < 0) return SystemError("cannot write the output");
    text.remove_prefix(written);
  }
  return absl::OkStatus();
}

void Note(std::string_view text) { std::cerr << Printable(text) + '\n'; }

bool MustAsk() {
  if (SwitchFlag("force")) return false;
  if (isatty(STDIN_FILENO) != 0) return true;
  UsageError("this cannot be undone, and there is no terminal to ask on; give --force");
}

absl::Status Ask(std::string_view question) {
  std::cerr << Printable(question) << " [y/N] ";
  std::string answer;
  std::getline(std::cin, answer);
  answer = absl::AsciiStrToLower(absl::StripAsciiWhitespace(answer));
  return answer == "y" || answer == "yes" ? absl::OkStatus() : Failure("nothing was changed");
}

void CatchInterrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = 1; };
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // What nohup or a shell has set to be ignored stays so.
    if (std::signal(signal, SIG_IGN) != SIG_IGN) sigaction(signal, &action, nullptr);
  }
}

bool Interrupted() { return interrupted != 0; }

}  // namespace rr::ctl
