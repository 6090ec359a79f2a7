#include "base/program.h"

#include <gflags/gflags.h>
#include <glog/logging.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"

namespace rr {
namespace {

Program this_program;

// gflags' own parser passes over a misspelt flag in a flag file, and after a line without dashes,
// over all the rest. So only its registry and its value parsing are used.
std::optional<gflags::CommandLineFlagInfo> FindFlag(std::string name) {
  std::replace(name.begin(), name.end(), '-', '_');
  gflags::CommandLineFlagInfo flag;
  if (gflags::GetCommandLineFlagInfo(name.c_str(), &flag) &&
      flag.filename == this_program.flags_file) {
    return flag;
  }
  return std::nullopt;
}

[[noreturn]] void PrintHelp() {
  fmt::print("{}\nFlags:\n", this_program.usage);
  std::vector<gflags::CommandLineFlagInfo> flags;
  gflags::GetAllFlags(&flags);
  for (const gflags::CommandLineFlagInfo& flag : flags) {
    if (flag.filename != this_program.flags_file) continue;
    const bool bare = flag.type == "bool" || flag.default_value.empty();
    fmt::print("  --{:<26} {}\n", bare ? flag.name : flag.name + "=" + flag.default_value,
               flag.description);
  }
  fmt::print("  --{:<26} {}\n  --help, --version\n", "flagfile", "A file of flags, one a line");
  std::exit(0);
}

// Takes --name=value, or --name alone for a switch.
absl::Status SetFlag(const std::string& argument) {
  if (!argument.starts_with("--")) return Invalid("expected --name=value");
  const size_t equals = argument.find('=');
  const std::string name = argument.substr(0, equals).substr(2);
  const auto flag = FindFlag(name);
  if (!flag) return Invalid("there is no flag --{}", name);
  if (equals == std::string::npos && flag->type != "bool") {
    return Invalid("--{0} needs a value, as in --{0}=VALUE", name);
  }
  const std::string value = equals == std::string::npos ? "true" : argument.substr(equals + 1);
  if (gflags::SetCommandLineOption(flag->name.c_str(), value.c_str()).empty()) {
    return Invalid("--{}: expected {}, not \"{}\"", name,
                   flag->type == "bool" ? "true or false" : "a whole number", value);
  }
  return absl::OkStatus();
}

absl::Status ReadFlagFile(const std::string& path) {
  std::ifstream file(path);
  if (!file) return SystemError("cannot read the flag file {}", path);
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    const std::string flag(absl::StripAsciiWhitespace(absl::StripPrefix(line, "\xef\xbb\xbf")));
    if (flag.empty() || flag.starts_with('#')) continue;
    RR_RETURN_IF_ERROR(Explain(fmt::format("{}, line {}", path, number), SetFlag(flag)));
  }
  return file.bad() ? SystemError("cannot read the flag file {}", path) : absl::OkStatus();
}

bool TakesValue(const std::string& name) {
  const auto flag = FindFlag(name);
  return name == "flagfile" || (flag && flag->type != "bool");
}

// Each connection and each table file takes a descriptor, and the usual soft limit is 1,024.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string FlagText(const char* name) {
  return gflags::GetCommandLineFlagInfoOrDie(name).current_value;
}

template <class T, class Show>
T InRange(const char* name, const absl::StatusOr<T>& value, T min, T max, Show show) {
  if (!value.ok()) UsageError(fmt::format("--{}: {}", name, Reason(value.status())));
  if (*value < min || *value > max) {
    UsageError(
        fmt::format("--{}: expected {} to {}, not {}", name, show(min), show(max), FlagText(name)));
  }
  return *value;
}

}  // namespace

std::vector<std::string> StartProgram(const Program& program, int argc, char** argv) {
  this_program = program;
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  RaiseDescriptorLimit();

  std::vector<std::string> words;
  for (int i = 1; i < argc; ++i) {
    std::string argument = argv[i];
    if (argument == "--") {
      words.insert(words.end(), argv + i + 1, argv + argc);
      break;
    }
    if (argument == "--help" || argument == "-h") PrintHelp();
    if (argument == "--version") {
      fmt::print("{} {}\n", program.name, RR_VERSION);
      std::exit(0);
    }
    if (!argument.starts_with("--")) {
      words.push_back(std::move(argument));
      continue;
    }
    if (i + 1 < argc && TakesValue(argument.substr(2))) argument.append("=").append(argv[++i]);
    constexpr std::string_view kFlagFile = "--flagfile=";
    const absl::Status status = argument.starts_with(kFlagFile)
                                    ? ReadFlagFile(argument.substr(kFlagFile.size()))
                                    : SetFlag(argument);
    if (!status.ok()) UsageError(Reason(status));
  }
  return words;
}

void UsageError(std::string_view problem) {
  fmt::print(stderr, "{0}: {1}\nSee {0} --help.\n", this_program.name, Printable(problem));
  std::exit(2);
}

int ExitStatus(const absl::Status& status) {
  const absl::Status outcome = status.ok() && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
                                   ? SystemError("cannot write the output")
                                   : status;
  if (outcome.ok()) return 0;
  fmt::print(stderr, "{}: {}\n", this_program.name, Printable(Reason(outcome)));
  return 1;
}

std::string OptionalFlag(const char* name, const char* variable) {
  const std::string value = FlagText(name);
  const char* stand_in = variable == nullptr ? nullptr : std::getenv(variable);
  return value.empty() && stand_in != nullptr ? stand_in : value;
}

std::string RequiredFlag(const char* name, const char* variable) {
  std::string value = OptionalFlag(name, variable);
  if (!value.empty()) return value;
  UsageError(variable == nullptr ? fmt::format("--{} is required", name)
                                 : fmt::format("--{} or {} is required", name, variable));
}

Duration DurationFlag(const char* name, Duration min, Duration max) {
  return InRange(name, ParseDuration(FlagText(name)), min, max, FormatDuration);
}

uint64_t SizeFlag(const char* name, uint64_t min, uint64_t max) {
  return InRange(name, ParseSize(FlagText(name)), min, max, FormatSize);
}

uint32_t CountFlag(const char* name, uint32_t min, uint32_t max) {
  return InRange<uint32_t>(name, std::stoul(FlagText(name)), min, max,
                           [](uint32_t count) { return count; });
}

}  // namespace rr
