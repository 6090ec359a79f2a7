#include "tests/support/process.h"

#include <fcntl.h>
#include <glog/logging.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "base/descriptor.h"
#include "tests/support/wait.h"

namespace rr::testing {

std::string BuiltProgram(const std::string& name) { return RR_BIN_DIR "/" + name; }
std::string SourceFile(const std::string& path) { return RR_SOURCE_DIR "/" + path; }

Process::Process(std::vector<std::string> arguments, const std::string& input) {
  WriteFile(files_ / "in", input);
  const Descriptor in(open((files_ / "in").c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor out(open((files_ / "out").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const Descriptor err(open((files_ / "err").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  std::vector<char*> argv(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();

  pid_ = fork();
  PCHECK(pid_ >= 0);
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(in.get(), STDIN_FILENO);
  dup2(out.get(), STDOUT_FILENO);
  dup2(err.get(), STDERR_FILENO);
  // A copy of one of the parent's sockets would keep it from closing.
  close_range(STDERR_FILENO + 1, ~0U, 0);
  execvp(argv[0], argv.data());
  _exit(127);
}

Process::~Process() {
  Signal(SIGTERM);
  if (Wait(10s)) return;
  Signal(SIGKILL);
  Wait(10s);
}

void Process::Signal(int signal) const {
  if (!status_) kill(pid_, signal);
}

std::optional<int> Process::Wait(std::chrono::milliseconds patience) {
  int raw = 0;
  if (!status_ && WaitUntil([&] { return waitpid(pid_, &raw, WNOHANG) == pid_; }, patience)) {
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
  }
  return status_;
}

uint64_t Process::Statistic(const std::string& file, const std::string& label) const {
  const std::string text = ReadFile("/proc/" + std::to_string(pid_) + "/" + file);
  const size_t at = text.find(label);
  CHECK_NE(at, std::string::npos) << label;
  return std::stoull(text.substr(at + label.size()));
}

Outcome RunProgram(std::vector<std::string> arguments, const std::string& input) {
  Process process(std::move(arguments), input);
  const int status = process.Wait(60s).value_or(-1);
  return {status, process.out(), process.err()};
}

}  // namespace rr::testing
