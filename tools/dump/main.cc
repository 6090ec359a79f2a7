#include <gflags/gflags.h>

#include <map>

#include "base/program.h"
#include "base/status.h"
#include "tools/dump/views.h"

DEFINE_string(data_dir, "", "The store's directory");
DEFINE_bool(json, false, "Print one JSON object a line");

namespace rr::dump {
namespace {

constexpr std::string_view kUsage = R"(Shows a stopped or live store, and never changes it.

  rr-dump --data_dir=/var/lib/rr outbox

Commands:
  summary    Counts
  outbox     Messages that the broker has not confirmed, in sending order
  inbox      Messages that no application has acked, in order of arrival
  sequences  The newest message of each group
  consumed   The ids of messages that have taken effect
  state      Applications' keys
  verify     Checks every checksum and record; exits 1 on damage
)";

using Command = absl::Status (*)(View&);

Command FindCommand(const std::vector<std::string>& words) {
  const std::map<std::string, Command> commands = {
      {"summary", ShowSummary},     {"outbox", ShowOutbox},     {"inbox", ShowInbox},
      {"sequences", ShowSequences}, {"consumed", ShowConsumed}, {"state", ShowState},
      {"verify", ShowFaults}};
  if (words.size() == 1 && commands.contains(words[0])) return commands.at(words[0]);
  UsageError("expected one of summary, outbox, inbox, sequences, consumed, state and verify");
}

absl::Status Run(Command command, const std::string& data_dir) {
  const auto store = storage::Store::OpenSnapshot(data_dir);
  RR_RETURN_IF_ERROR(store.status());
  const auto boot_id = ReadBootId();
  RR_RETURN_IF_ERROR(boot_id.status());

  View view{.store = *store, .reader = storage::Reader(*store), .printer = Printer(FLAGS_json)};
  view.ledger = view.reader.Get(storage::LedgerKey()).value_or(storage::Ledger());
  const ClockReading clocks = ReadClocks();
  view.now = storage::StoreClock(view.ledger.clock(), *boot_id, clocks).At(clocks);
  RR_RETURN_IF_ERROR(command(view));
  return view.reader.status();
}

}  // namespace
}  // namespace rr::dump

int main(int argc, char** argv) {
  const auto words = rr::StartProgram({"rr-dump", rr::dump::kUsage, __FILE__}, argc, argv);
  const auto command = rr::dump::FindCommand(words);
  return rr::ExitStatus(rr::dump::Run(command, rr::RequiredFlag("data_dir")));
}
