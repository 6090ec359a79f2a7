// What every program does alike: flags, --help, --version, logging and exit status.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "base/units.h"

namespace rr {

struct Program {
  std::string_view name;
  // Printed by --help, above the flags.
  std::string_view usage;
  // __FILE__ of the file that defines the program's flags. The libraries' flags are not offered.
  std::string_view flags_file;
};

// Sets the flags from the command line and from each --flagfile, and returns the other arguments.
// Exits after --help, --version or a mistake.
std::vector<std::string> StartProgram(const Program& program, int argc, char** argv);

using Operands = std::vector<std::string>;

// One of the things that a program does.
struct Command {
  // One word, or two.
  std::string_view name;
  // As --help shows them, and the rule for their number: "KEY [VALUE]" or "[ID...]".
  std::string_view operands;
  std::string_view summary;
  // The flags that apply to it, with spaces between.
  std::string_view flags;
  std::function<absl::Status(const Operands&)> run;
};

// All of main, for a program with commands. A flag that is neither the command's nor among
// `common_flags` is a usage error, and --help after a command lists just those.
int RunCommand(const Program& program, std::string_view common_flags,
               const std::vector<Command>& commands, int argc, char** argv);

// Says what was wrong and exits with status 2.
[[noreturn]] void UsageError(std::string_view problem);

// Prints the reason if there is one, and returns 0 or 1 for main.
int ExitStatus(const absl::Status& status);

// A flag's value. Each ends in a UsageError if the value is missing, malformed or out of range.
// `variable` names the environment variable that stands in for the flag.
std::string OptionalFlag(const char* name, const char* variable);
std::string RequiredFlag(const char* name, const char* variable = nullptr);
Duration DurationFlag(const char* name, Duration min, Duration max);
uint64_t SizeFlag(const char* name, uint64_t min, uint64_t max);
uint32_t CountFlag(const char* name, uint32_t min, uint32_t max);

// Empty if the flag was not given, which is not the same as given with no text.
std::optional<std::string> GivenFlag(std::string_view name);
// Every value that the flag was given, in order.
std::vector<std::string> RepeatedFlag(std::string_view name);

}  // namespace rr
