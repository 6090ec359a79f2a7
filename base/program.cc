#include "base/program.h"

#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/system.h"
#include "base/text.h"

namespace rr {
namespace {

using Words = std::vector<std::string>;

Program this_program;
// What to put before --help for advice: the program's name, and its command once that is known.
std::string help_topic;
std::map<std::string, Words, std::less<>> given_flags;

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

Words OwnFlags() {
  std::vector<gflags::CommandLineFlagInfo> flags;
  gflags::GetAllFlags(&flags);
  Words names;
  for (const gflags::CommandLineFlagInfo& flag : flags) {
    if (flag.filename == this_program.flags_file) names.push_back(flag.name);
  }
  return names;
}

[[noreturn]] void PrintHelp(std::string_view usage, const Words& flags) {
  fmt::print("{}\nFlags:\n", usage);
  for (const std::string& name : flags) {
    const gflags::CommandLineFlagInfo flag = gflags::GetCommandLineFlagInfoOrDie(name.c_str());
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
  given_flags[flag->name].push_back(value);
  return absl::OkStatus();
}

absl::Status ReadFlagFile(const std::string& path) {
  std::ifstream file(path);
  if (!file) return SystemError("cannot read the flag file {}", path);
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    const std::string flag(
        absl::StripAsciiWhitespace(absl::StripPrefix(line, std::string(kByteOrderMark))));
    if (flag.empty() || flag.starts_with('#')) continue;
    RR_RETURN_IF_ERROR(Explain(fmt::format("{}, line {}", path, number), SetFlag(flag)));
  }
  return file.bad() ? SystemError("cannot read the flag file {}", path) : absl::OkStatus();
}

bool TakesValue(const std::string& name) {
  const auto flag = FindFlag(name);
  return name == "flagfile" || (flag && flag->type != "bool");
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

// `help` is given the words before --help, and does not return.
Words Start(const Program& program, int argc, char** argv,
            const std::function<void(const Words&)>& help) {
  this_program = program;
  help_topic = program.name;
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  RaiseDescriptorLimit();

  Words words;
  for (int i = 1; i < argc; ++i) {
    std::string argument = argv[i];
    if (argument == "--") {
      words.insert(words.end(), argv + i + 1, argv + argc);
      break;
    }
    if (argument == "--help" || argument == "-h") help(words);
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

Words Split(std::string_view text) {
  return absl::StrSplit(std::string(text), ' ', absl::SkipEmpty());
}

const Command* FindCommand(const std::vector<Command>& commands, const Words& words) {
  for (const Command& command : commands) {
    const Words name = Split(command.name);
    if (words.size() >= name.size() && std::equal(name.begin(), name.end(), words.begin())) {
      return &command;
    }
  }
  return nullptr;
}

// The commands that start with the first of `words`, or all if none does.
std::vector<Command> Candidates(const std::vector<Command>& commands, const Words& words) {
  std::vector<Command> near;
  for (const Command& command : commands) {
    if (!words.empty() && Split(command.name)[0] == words[0]) near.push_back(command);
  }
  return near.empty() ? commands : near;
}

std::string Synopsis(const Command& command) {
  return fmt::format("{}{}{}", command.name, command.operands.empty() ? "" : " ", command.operands);
}

Words FlagsOf(const Command& command, std::string_view common_flags) {
  return Split(fmt::format("{} {}", command.flags, common_flags));
}

[[noreturn]] void PrintCommandHelp(const std::vector<Command>& commands,
                                   std::string_view common_flags, const Words& words) {
  if (const Command* command = FindCommand(commands, words)) {
    PrintHelp(
        fmt::format("{}.\n\n  {} {}\n", command->summary, this_program.name, Synopsis(*command)),
        FlagsOf(*command, common_flags));
  }
  std::string usage =
      fmt::format("{}\nCommands (--help after one lists its flags):\n", this_program.usage);
  for (const Command& command : Candidates(commands, words)) {
    usage += fmt::format("  {:<28} {}\n", Synopsis(command), command.summary);
  }
  PrintHelp(usage, Split(common_flags));
}

void CheckUsage(const Command& command, const Words& flags, const Operands& operands) {
  for (const auto& [name, values] : given_flags) {
    if (std::find(flags.begin(), flags.end(), name) != flags.end()) continue;
    UsageError(fmt::format("--{} does not apply to {}", name, command.name));
  }
  const size_t most = Split(command.operands).size();
  const size_t least = most - std::count(command.operands.begin(), command.operands.end(), '[');
  if (operands.size() < least || (operands.size() > most && !command.operands.ends_with("...]"))) {
    UsageError(fmt::format("too {} arguments; expected {}",
                           operands.size() < least ? "few" : "many", Synopsis(command)));
  }
}

}  // namespace

std::vector<std::string> StartProgram(const Program& program, int argc, char** argv) {
  return Start(program, argc, argv, [&](const Words&) { PrintHelp(program.usage, OwnFlags()); });
}

int RunCommand(const Program& program, std::string_view common_flags,
               const std::vector<Command>& commands, int argc, char** argv) {
  const Words words = Start(program, argc, argv, [&](const Words& before) {
    PrintCommandHelp(commands, common_flags, before);
  });
  const Command* command = FindCommand(commands, words);
  if (command == nullptr) {
    UsageError("expected one of these commands: " +
               absl::StrJoin(Candidates(commands, words), ", ",
                             [](std::string* out, const Command& one) { out->append(one.name); }));
  }
  help_topic = fmt::format("{} {}", program.name, command->name);
  const Operands operands(words.begin() + std::ssize(Split(command->name)), words.end());
  CheckUsage(*command, FlagsOf(*command, common_flags), operands);
  return ExitStatus(command->run(operands));
}

void UsageError(std::string_view problem) {
  fmt::print(stderr, "{}: {}\nSee {} --help.\n", this_program.name, Printable(problem), help_topic);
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

std::optional<std::string> GivenFlag(std::string_view name) {
  const Words values = RepeatedFlag(name);
  return values.empty() ? std::nullopt : std::optional(values.back());
}

std::vector<std::string> RepeatedFlag(std::string_view name) {
  const auto given = given_flags.find(name);
  return given == given_flags.end() ? Words() : given->second;
}

}  // namespace rr
