#include "sql-compat/tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "sql-compat/rows.h"

namespace rr::sql {
namespace {

constexpr std::string_view kCount = "INT UNSIGNED NOT NULL DEFAULT 0";
constexpr std::string_view kCode = "TINYINT NOT NULL DEFAULT 0";
constexpr std::string_view kName = "VARCHAR(50) NOT NULL";
constexpr std::string_view kShortText = "VARCHAR(255) NOT NULL";
constexpr std::string_view kShortBytes = "VARBINARY(255) NOT NULL";
// What other senders put in an id need not be text.
constexpr std::string_view kLongBytes = "VARBINARY(1024) NOT NULL";
constexpr std::string_view kBlob = "LONGBLOB NOT NULL";
constexpr std::string_view kTime = "DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP";

// Gathers a table's columns, each beside the value that it takes from a Row.
template <class Row>
class Describer {
 public:
  using Getter = std::function<Value(const Row&)>;

  explicit Describer(const TableOptions& options) : original_(options.original_columns) {}

  void Add(Column column, Getter value) {
    columns_.push_back(column);
    getters_.push_back(std::move(value));
  }
  void AddConstant(Column column, const Value& value) {
    Add(column, [value](const Row&) { return value; });
  }
  // A column that the Java library's table lacks.
  void AddExtra(Column column, Getter value) {
    if (!original_) Add(column, std::move(value));
  }
  void AddGateway(bool extra = true) {
    if (extra && original_) return;
    AddConstant({"gateway_id", kCount, "The gateway whose store this came from"},
                Expression{kGatewayId});
  }
  void AddTimes(std::string_view comment, int64_t (*created)(const Row&),
                int64_t (*updated)(const Row&) = nullptr) {
    Add({"create_time", kTime, comment}, [created](const Row& row) { return Time{created(row)}; });
    Add({"update_time", kTime, updated ? "When it failed (UTC)" : "The same as create_time"},
        [original = original_, changed = updated ? updated : created](const Row& row) {
          // The original is a TIMESTAMP, which has no room for a gateway's unset clock.
          constexpr int64_t kLast = std::numeric_limits<int32_t>::max();
          return Time{original ? std::clamp<int64_t>(changed(row), 1, kLast) : changed(row)};
        });
  }

  Table Finish(Table table, void (*scan)(storage::Reader&, const Visit<Row>&)) {
    table.columns = std::move(columns_);
    table.scan = [scan, getters = std::move(getters_)](storage::Reader& reader,
                                                       const RowSink& sink) {
      std::vector<Value> values;
      scan(reader, [&](const Row& row) {
        for (const Getter& get : getters) values.push_back(get(row));
        sink(values);
        values.clear();
      });
    };
    return table;
  }

 private:
  bool original_;
  std::vector<Column> columns_;
  std::vector<Getter> getters_;
};

// The Java library's tables have no column for a gateway, so a row's id tells whose it is.
std::string OwnIds() {
  return fmt::format("`id` BETWEEN {0} AND {0} + {1}", kFirstId, kIdsPerGateway - 1);
}

std::string OwnGateway() { return fmt::format("`gateway_id` = {}", kGatewayId); }

Value ErrorOf(const Outgoing& row) { return row.error.empty() ? Value() : Text{row.error}; }

Table Producer(const TableOptions& options) {
  using Row = const Outgoing&;
  Describer<Outgoing> table(options);
  table.Add({"id", kAutoId, "Rises in commit order within a gateway"},
            [](Row row) { return RowId{row.slot.serial}; });
  table.Add({"type", kCode, "0 plain, 1 grouped"},
            [](Row row) { return row.message.has_link() ? 1U : 0U; });
  table.Add({"application", kName, "The sender"},
            [](Row row) { return Text{row.message.application()}; });
  table.AddConstant({"host", "VARCHAR(255)", "NULL: a message is not tied to a broker"}, Null());
  table.AddConstant({"port", "INT", "NULL, like host"}, Null());
  table.AddConstant({"virtual_host", kShortText, "As given to the export"},
                    Text{options.virtual_host});
  table.Add({"exchange", "VARCHAR(255)", "Empty for the default exchange"},
            [](Row row) { return Text{row.message.exchange()}; });
  table.Add({"routing_key", "VARCHAR(255)", "The key it is published with"},
            [](Row row) { return Text{row.message.routing_key()}; });
  table.Add({"message_id", kName, "The same on every attempt"},
            [](Row row) { return Text{row.message.id()}; });
  table.Add({"message", "LONGBLOB", "An rr.storage.OutboxRecord, in the Protobuf encoding"},
            [](Row row) { return Encoded{row.message.SerializeAsString()}; });
  table.Add({"send_status", kCode, "1 sending, 2 failed"},
            [](Row row) { return row.hold.failed() ? 2U : 1U; });
  table.Add({"retry_times", kCount, "Attempts used; an outage uses none"},
            [](Row row) { return row.hold.attempts(); });
  table.Add({"max_retry_times", kCount, "It fails after this many attempts"}, [&options](Row row) {
    return row.message.max_attempts() > 0 ? row.message.max_attempts() : options.max_attempts;
  });
  table.AddConstant({"next_retry_time", "DATETIME", "NULL: back-off is not stored"}, Null());
  table.AddTimes("When it was committed (UTC)", [](Row row) { return row.message.wall_time(); });
  table.AddGateway();
  table.AddExtra({"error", "TEXT", "Why the broker last refused it"}, ErrorOf);
  return table.Finish(
      {options.names.producer,
       "Outgoing messages that the broker has not confirmed",
       {{"PRIMARY KEY", {"id"}},
        {"UNIQUE KEY `idx_message_app`", {"message_id", "application", "gateway_id"}}},
       OwnIds()},
      ScanOutbox);
}

Table Sequence(const TableOptions& options) {
  using Row = const Grouped&;
  Describer<Grouped> table(options);
  table.Add({"id", "BIGINT UNSIGNED NOT NULL", "The id that it has or had as an outgoing message"},
            [](Row row) { return RowId{row.serial}; });
  table.Add({"application", kName, "The sender"},
            [](Row row) { return Text{row.group.application}; });
  table.Add({"group_name", kName, "Its messages are consumed in the order of their ids"},
            [](Row row) { return Text{row.group.name}; });
  table.Add({"message_id", kName, "What its successor names as message_previous_id"},
            [](Row row) { return Text{row.message_id}; });
  table.AddTimes("When it was committed (UTC)", [](Row row) { return row.wall_time; });
  table.AddGateway();
  return table.Finish(
      {options.names.sequence,
       "Grouped messages that are unconfirmed, or the newest of their group",
       {{"PRIMARY KEY", {"id"}},
        {"UNIQUE KEY `idx_message_app`", {"message_id", "application", "gateway_id"}},
        {"KEY `idx_app_group`", {"application", "group_name"}},
        {"KEY `idx_create_time`", {"create_time"}}},
       OwnIds()},
      ScanGrouped);
}

Table Task(const TableOptions& options) {
  using Row = const Outgoing&;
  const auto committed = [](Row row) { return Time{row.message.wall_time()}; };
  // The original has no numeric id to mark a row's gateway, and no version of its own is negative.
  static const std::string kMark = fmt::format("-{}", kGatewayId);
  const bool marked = options.original_columns;
  Describer<Outgoing> table(options);
  table.Add({"id", kName, "The message id"}, [](Row row) { return Text{row.message.id()}; });
  table.Add({"task_type", kName, "The sending application"},
            [](Row row) { return Text{row.message.application()}; });
  table.Add({"mq_exchange", kShortText, "Empty for the default exchange"},
            [](Row row) { return Text{row.message.exchange()}; });
  table.Add({"mq_routingkey", kShortText, "The key it is published with"},
            [](Row row) { return Text{row.message.routing_key()}; });
  table.Add({"request_body", kBlob, "The body, untouched"},
            [](Row row) { return Binary{row.message.body()}; });
  table.AddConstant({"version", "INT DEFAULT 0", "0, or minus the gateway id if no column has it"},
                    Expression{marked ? std::string_view(kMark) : "0"});
  table.Add({"status", kCode, "0 unsent, 2 failed; a sent message has no row"},
            [](Row row) { return row.hold.failed() ? 2U : 0U; });
  table.Add({"errormsg", "TEXT", "Why the broker last refused it"}, ErrorOf);
  table.Add({"try_count", kCount, "Attempts used; an outage uses none"},
            [](Row row) { return row.hold.attempts(); });
  table.Add({"overtime", kTime, "The same as createTime: back-off is not stored"}, committed);
  table.Add({"createTime", kTime, "When it was committed (UTC)"}, committed);
  table.Add({"update_time", kTime, "The same as createTime"}, committed);
  table.AddGateway();
  return table.Finish(
      {options.names.task,
       "Outgoing messages that the broker has not confirmed",
       {{"PRIMARY KEY", {"id", "gateway_id"}}, {"KEY `idx_gateway`", {"gateway_id"}}},
       marked ? "`version` = " + kMark : OwnGateway()},
      ScanOutbox);
}

Table ConsumeRecords(const TableOptions& options) {
  using Row = const Consumed&;
  Describer<Consumed> table(options);
  table.Add({"id", kAutoId, "May change from one export to the next"},
            [](Row row) { return RowId{row.number}; });
  table.Add({"message_id", kLongBytes, "What duplicates are recognised by"},
            [](Row row) { return Binary{row.name.id}; });
  table.Add({"produce_application", kLongBytes, "Empty if the sender did not name itself"},
            [](Row row) { return Binary{row.name.producer}; });
  table.Add({"consume_application", "VARCHAR(100) NOT NULL", "The subscriber"},
            [](Row row) { return Text{row.name.application}; });
  table.AddTimes("When it was acked or skipped (UTC)",
                 [](Row row) { return row.record.wall_time(); });
  table.AddGateway();
  table.AddExtra({"queue", kShortBytes, "The queue that it came from"},
                 [](Row row) { return Binary{row.name.queue}; });
  table.AddExtra({"skipped", kCode, "1 if an operator skipped it"}, [](Row row) {
    return row.record.state() == storage::ConsumeRecord::SKIPPED ? 1U : 0U;
  });
  return table.Finish(
      {options.names.consume_record,
       "Incoming messages that will not be delivered again",
       {{"PRIMARY KEY", {"id"}},
        {"UNIQUE KEY `idx_message_app`",
         {"message_id", "consume_application", "produce_application", "queue", "gateway_id"}},
        {"KEY `idx_create_time`", {"create_time"}}},
       OwnIds()},
      options.original_columns ? ScanConsumedAcrossQueues : ScanConsumed);
}

Table Failures(const TableOptions& options) {
  using Row = const Failed&;
  Describer<Failed> table(options);
  table.Add({"id", kAutoId, "Rises in order of arrival within a gateway"},
            [](Row row) { return RowId{row.serial}; });
  table.Add({"queue", kShortBytes, "The queue that it came from"},
            [](Row row) { return Binary{row.subscription.queue()}; });
  table.Add({"application", kName, "The subscriber"},
            [](Row row) { return Text{row.subscription.application()}; });
  table.Add({"message_id", kLongBytes, "Its id, or if it has none the number that rr-ctl shows"},
            [](Row row) { return Binary{row.name}; });
  table.Add({"headers", "LONGTEXT NOT NULL", "A JSON object"},
            [](Row row) { return Text{row.headers}; });
  table.Add({"body", kBlob, "The body, untouched"}, [](Row row) { return Binary{row.body}; });
  table.Add({"error_stack", "MEDIUMTEXT NOT NULL", "Why its last attempt failed"},
            [](Row row) { return Text{row.error}; });
  table.AddTimes(
      "When it arrived (UTC)", [](Row row) { return row.message.wall_time(); },
      [](Row row) { return row.entry.failed_wall_time(); });
  table.AddGateway();
  table.AddExtra({"produce_application", kLongBytes, "Empty if the sender did not name itself"},
                 [](Row row) { return Binary{row.entry.producer()}; });
  table.AddExtra({"attempts", kCount, "Attempts used"},
                 [](Row row) { return row.entry.attempts(); });
  table.AddExtra({"envelope", kBlob, "An rr.storage.InboxRecord without its body, in Protobuf"},
                 [](Row row) { return Encoded{row.message.SerializeAsString()}; });
  return table.Finish({options.names.consume_fail_record,
                       "Incoming messages that have failed and wait for an operator",
                       {{"PRIMARY KEY", {"id"}}, {"KEY `idx_message`", {"message_id"}}},
                       OwnIds()},
                      ScanFailed);
}

Table AppState(const TableOptions& options) {
  using Row = const State&;
  Describer<State> table(options);
  table.AddGateway(/*extra=*/false);
  table.Add({"application", kName, "The owner of the key"},
            [](Row row) { return Text{row.key.application}; });
  table.Add({"state_key", kLongBytes, "The key"}, [](Row row) { return Binary{row.key.name}; });
  table.Add({"state_value", kBlob, "A counter is in decimal digits"},
            [](Row row) { return Binary{row.record.value()}; });
  table.Add({"version", "BIGINT UNSIGNED NOT NULL", "That of the commit that last wrote it"},
            [](Row row) { return row.record.version(); });
  return table.Finish({options.names.state,
                       "The keys that applications have committed",
                       {{"PRIMARY KEY", {"gateway_id", "application", "state_key"}}},
                       OwnGateway()},
                      ScanState);
}

}  // namespace

std::vector<Table> StoreTables(const TableOptions& options) {
  std::vector<Table> tables = options.layout == Layout::kTask
                                  ? std::vector{Task(options)}
                                  : std::vector{Producer(options), Sequence(options)};
  tables.insert(tables.end(), {ConsumeRecords(options), Failures(options), AppState(options)});
  std::erase_if(tables, [](const Table& table) { return table.name.empty(); });
  return tables;
}

}  // namespace rr::sql
