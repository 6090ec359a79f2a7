#include <gflags/gflags.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>

#include "agent/protocol/limits.h"
#include "base/program.h"
#include "base/status.h"
#include "base/text.h"
#include "sql-compat/export.h"
#include "sql-compat/import.h"
#include "sql-compat/schema.h"
#include "storage/cap.h"

DEFINE_string(data_dir, "", "export, import: the store's directory");
DEFINE_string(gateway, "",
              "export: whose rows to replace (or RR_GATEWAY); one name for each store");
DEFINE_string(virtual_host, "/", "export: what the virtual_host column says");
DEFINE_uint32(max_attempts, 5, "export: the agent's setting, for max_retry_times");
DEFINE_string(layout, "producer", "The outbox as producer and producer_sequence, or as task");
DEFINE_bool(original_columns, false, "Use only the columns of the Java library's tables");
DEFINE_string(producer_table, "producer", "A table's name; an empty one leaves it out");
DEFINE_string(sequence_table, "producer_sequence", "Likewise");
DEFINE_string(task_table, "task", "Likewise");
DEFINE_string(consume_table, "consume_record", "Likewise");
DEFINE_string(fail_table, "consume_fail_record", "Likewise");
DEFINE_string(state_table, "app_state", "Likewise");
DEFINE_string(gateway_table, "rr_gateway", "The name of the table that numbers the gateways");
DEFINE_string(queue, "", "import: the queue whose messages the rows stand for");
DEFINE_string(application, "", "import: the consumer's name at the agent, if it has changed");
DEFINE_string(max_store_size, "1GiB", "import: the agent's setting, which the records must fit");

namespace rr::sql {
namespace {

constexpr std::string_view kUsage = R"(Shows a store as MySQL tables, and imports consume records.

  rr-sql schema | mysql reports
  rr-sql export --data_dir=/var/lib/rr --gateway=plant-7 | mysql reports
  mysql --batch -e 'SELECT * FROM consume_record' shop |
      rr-sql import --data_dir=/var/lib/rr --queue=orders

Commands:
  schema         Prints the DDL
  export         Prints SQL that replaces one gateway's rows with those of its stopped or live store
  import [FILE]  Adds the consume records in FILE, or the standard input, to a stopped store
)";

void CheckText(std::string_view what, const std::string& text, size_t max_bytes) {
  if (text.size() <= max_bytes && Printable(text) == text) return;
  UsageError(
      fmt::format("{} \"{}\" is not printable UTF-8 of at most {} bytes", what, text, max_bytes));
}

TableOptions OptionsFromFlags() {
  if (FLAGS_layout != "producer" && FLAGS_layout != "task") {
    UsageError(fmt::format("--layout: expected producer or task, not \"{}\"", FLAGS_layout));
  }
  CheckText("--virtual_host", FLAGS_virtual_host, limits::kShortStringBytes);
  return {.layout = FLAGS_layout == "task" ? Layout::kTask : Layout::kProducer,
          .original_columns = FLAGS_original_columns,
          .names = {.producer = FLAGS_producer_table,
                    .sequence = FLAGS_sequence_table,
                    .task = FLAGS_task_table,
                    .consume_record = FLAGS_consume_table,
                    .consume_fail_record = FLAGS_fail_table,
                    .state = FLAGS_state_table},
          .virtual_host = FLAGS_virtual_host,
          .max_attempts = CountFlag("max_attempts", 1, limits::kAttempts)};
}

std::vector<Table> CheckedTables(const TableOptions& options) {
  std::vector<Table> tables = StoreTables(options);
  std::set<std::string> names = {RequiredFlag("gateway_table")};
  for (const Table& table : tables) {
    if (!names.insert(table.name).second) UsageError("two tables are named " + table.name);
  }
  for (const std::string& name : names) {
    CheckText("the table name", name, 64);
    // The mysql client would take it for the start of a command.
    if (name.find('\\') != std::string::npos) UsageError("a table's name cannot have a backslash");
  }
  return tables;
}

absl::Status RunSchema() {
  const TableOptions options = OptionsFromFlags();
  std::vector<Table> tables = CheckedTables(options);
  tables.push_back(GatewayTable(FLAGS_gateway_table));
  std::fputs(Schema(tables).c_str(), stdout);
  return absl::OkStatus();
}

absl::Status RunExport() {
  const TableOptions options = OptionsFromFlags();
  const std::vector<Table> tables = CheckedTables(options);
  const std::string name = OptionalFlag("gateway", "RR_GATEWAY");
  CheckText("--gateway", name, kGatewayNameBytes);
  const auto store = storage::Store::OpenSnapshot(RequiredFlag("data_dir"));
  RR_RETURN_IF_ERROR(store.status());
  const auto gateway = name.empty() ? DefaultGateway(FLAGS_data_dir) : Gateway{name};
  RR_RETURN_IF_ERROR(gateway.status());
  return Export(*store, tables, FLAGS_gateway_table, *gateway, stdout);
}

absl::StatusOr<ConsumedIds> ReadInput(const std::string& path, const std::string& queue) {
  std::ios::sync_with_stdio(false);
  std::ifstream file;
  if (path != "-") file.open(path, std::ios::binary);
  if (!file) return SystemError("cannot read {}", path);
  auto input = ReadConsumedIds(path == "-" ? std::cin : file, queue, FLAGS_application);
  RR_RETURN_IF_ERROR(
      Explain("nothing was imported from " + (path == "-" ? "the input" : path), input.status()));
  return input;
}

void PrintReport(const ConsumedIds& input, const ImportReport& report) {
  for (const auto& [consumer, rows] : input.consumers) {
    fmt::print("Rows of {}: {}\n", Printable(consumer), rows);
  }
  if (input.of_other_queues > 0) fmt::print("Rows of other queues: {}\n", input.of_other_queues);
  fmt::print("Imported: {}\nKnown already: {}\n", report.added, report.known);
  if (report.in_use > 0) {
    fmt::print("Left alone, as the inbox holds or awaits them: {}; see rr-dump inbox\n",
               report.in_use);
  }
  fmt::print("The agent keeps them all with --max_store_size={}MiB or more.\n",
             report.needed_mebibytes);
}

absl::Status RunImport(const std::string& path) {
  const std::string data_dir = RequiredFlag("data_dir");
  const std::string queue = RequiredFlag("queue");
  CheckText("--queue", queue, limits::kShortStringBytes);
  const uint64_t max_store_bytes =
      SizeFlag("max_store_size", storage::kSmallestCap, storage::kLargestCap);
  auto input = ReadInput(path, queue);
  RR_RETURN_IF_ERROR(input.status());

  // A misspelt directory must not pass for the agent's.
  std::error_code ignored;
  const bool is_new = !std::filesystem::exists(data_dir, ignored);
  auto store = storage::Store::Open(data_dir);
  RR_RETURN_IF_ERROR(store.status());
  if (is_new) fmt::print("Made a new store in {}\n", Printable(data_dir));
  const auto report = Import(*store, std::move(input->ids), max_store_bytes);
  if (report.ok()) PrintReport(*input, *report);
  return report.status();
}

absl::Status Run(const std::vector<std::string>& words) {
  if (words == std::vector<std::string>{"schema"}) return RunSchema();
  if (words == std::vector<std::string>{"export"}) return RunExport();
  if (!words.empty() && words.size() <= 2 && words[0] == "import") {
    return RunImport(words.size() == 2 ? words[1] : "-");
  }
  UsageError("expected one of schema, export and import [FILE]");
}

}  // namespace
}  // namespace rr::sql

int main(int argc, char** argv) {
  return rr::ExitStatus(
      rr::sql::Run(rr::StartProgram({"rr-sql", rr::sql::kUsage, __FILE__}, argc, argv)));
}
