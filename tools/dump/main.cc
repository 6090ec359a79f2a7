#include <fmt/format.h>
#include <gflags/gflags.h>

#include "base/program.h"
#include "base/status.h"
#include "storage/salvage.h"
#include "tools/dump/views.h"

DEFINE_string(data_dir, "", "The store's directory");
DEFINE_bool(json, false, "Print one JSON object a line");
DEFINE_string(application, "", "Only this application's");
DEFINE_string(group, "", "Only this group's; empty for the ungrouped");
DEFINE_string(state, "", "Only those in this state");
DEFINE_string(exchange, "", "Only those sent to this exchange; empty for the default one");
DEFINE_string(routing_key, "", "Only those with this routing key");
DEFINE_string(queue, "", "Only those from this queue");

namespace rr::dump {
namespace {

constexpr std::string_view kUsage = R"(Shows a stopped or live store, and never changes it.

  rr-dump --data_dir=/var/lib/rr outbox --state=failed
)";

using States = std::vector<std::string_view>;

Filter ReadFilter(const States& states) {
  const Filter::Wanted state = GivenFlag("state");
  if (state && std::find(states.begin(), states.end(), *state) == states.end()) {
    UsageError(
        fmt::format("--state: expected one of {}, not \"{}\"", fmt::join(states, ", "), *state));
  }
  return {.application = GivenFlag("application"),
          .group = GivenFlag("group"),
          .state = state,
          .queue = GivenFlag("queue"),
          .exchange = GivenFlag("exchange"),
          .routing_key = GivenFlag("routing_key")};
}

absl::Status Run(const std::function<absl::Status(View&)>& show, const Filter& filter) {
  const auto store = storage::Store::OpenSnapshot(RequiredFlag("data_dir"));
  RR_RETURN_IF_ERROR(store.status());
  const auto boot_id = ReadBootId();
  RR_RETURN_IF_ERROR(boot_id.status());

  View view{.reader = storage::Reader(*store), .filter = filter, .printer = Printer(FLAGS_json)};
  view.ledger = view.reader.Get(storage::LedgerKey()).value_or(storage::Ledger());
  const ClockReading clocks = ReadClocks();
  view.now = storage::StoreClock(view.ledger.clock(), *boot_id, clocks).At(clocks);
  RR_RETURN_IF_ERROR(show(view));
  return view.reader.status();
}

auto Showing(absl::Status (*show)(View&), const States& states = {}) {
  return [=](const Operands&) { return Run(show, ReadFilter(states)); };
}

absl::Status RunFind(const Operands& id) {
  return Run([&](View& view) { return Find(view, id[0]); }, {});
}

absl::Status RunVerify(const Operands& /*none*/) {
  Printer printer(FLAGS_json);
  return ShowFaults(RequiredFlag("data_dir"), printer);
}

absl::Status RunSalvage(const Operands& target) {
  const auto losses = storage::Salvage(RequiredFlag("data_dir"), target[0]);
  RR_RETURN_IF_ERROR(losses.status());
  Printer printer(FLAGS_json);
  for (const std::string& loss : *losses) ShowFault(loss, printer);
  if (!FLAGS_json) {
    printer.Line({losses->empty() ? "salvaged: nothing was damaged" : "salvaged the rest"});
  }
  return absl::OkStatus();
}

std::vector<Command> Commands() {
  return {
      {"summary", "", "Counts", "", Showing(ShowSummary)},
      {"outbox", "", "Unconfirmed messages, in sending order: pending, delayed, held or failed",
       "application group state exchange routing_key",
       Showing(ShowOutbox, {"pending", "delayed", "held", "failed"})},
      {"inbox", "", "Unacked messages, in order of arrival: ready, held or failed",
       "application group state queue exchange routing_key",
       Showing(ShowInbox, {"ready", "held", "failed"})},
      {"find", "ID", "Where a message is, what it waits for and what to do", "", RunFind},
      {"sequences", "", "The newest message of each group", "application group",
       Showing(ShowSequences)},
      {"consumed", "", "The ids of finished messages: consumed or skipped",
       "application state queue", Showing(ShowConsumed, {"consumed", "skipped"})},
      {"state", "", "Applications' keys", "application", Showing(ShowState)},
      {"verify", "", "Checks every checksum and record; exits 1 on damage", "", RunVerify},
      {"salvage", "DIRECTORY", "Copies what is readable to a new store, and says what is missing",
       "", RunSalvage},
  };
}

}  // namespace
}  // namespace rr::dump

int main(int argc, char** argv) {
  return rr::RunCommand({"rr-dump", rr::dump::kUsage, __FILE__}, "data_dir json",
                        rr::dump::Commands(), argc, argv);
}
