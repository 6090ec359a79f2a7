#include "sql-compat/export.h"

#include "base/status.h"
#include "sql-compat/inserts.h"

namespace rr::sql {
namespace {

// Loads take turns: those of two gateways would deadlock on the gaps of the unique keys.
constexpr std::string_view kLock = "LEFT(CONCAT('rr-sql ', COALESCE(DATABASE(), '')), 64)";

std::string Opening() {
  return "SET NAMES utf8mb4;\n"
         "SET @rr_mode = @@sql_mode, @rr_zone = @@time_zone, @rr_notes = @@sql_notes;\n"
         "SET sql_mode = 'STRICT_ALL_TABLES', time_zone = '+00:00', sql_notes = 1;\n" +
         Require(fmt::format("GET_LOCK({}, 3600) = 1", kLock),
                 "rr-sql: other loads have kept this database busy for an hour") +
         "START TRANSACTION;\n";
}

std::string Closing() {
  return fmt::format(
      "COMMIT;\nDO RELEASE_LOCK({});\n"
      "SET sql_mode = @rr_mode, time_zone = @rr_zone, sql_notes = @rr_notes;\n",
      kLock);
}

absl::Status Write(const std::string& sql, std::FILE* out) {
  if (std::ferror(out) == 0 && std::fputs(sql.c_str(), out) >= 0) return absl::OkStatus();
  return SystemError("cannot write the output");
}

}  // namespace

absl::Status Export(const storage::Store& store, const std::vector<Table>& tables,
                    const std::string& gateway_table, const Gateway& gateway, std::FILE* out) {
  storage::Reader reader(store);
  RR_RETURN_IF_ERROR(Write(Opening() + ClaimGateway(gateway_table, gateway), out));
  for (const Table& table : tables) {
    RR_RETURN_IF_ERROR(Write(
        fmt::format("DELETE FROM {} WHERE {};\n", QuoteName(table.name), table.own_rows), out));
    Inserts inserts(table, out);
    table.scan(reader, [&](const std::vector<Value>& row) { inserts.Add(row); });
    inserts.Flush();
    if (reader.status().ok()) continue;
    // The last command of a pipeline gives it its status, so the client must fail too.
    RR_RETURN_IF_ERROR(
        Write("ROLLBACK;\n" + Require("FALSE", "rr-sql: the store could not be read"), out));
    return Explain("cannot read the store", reader.status());
  }
  return Write(Closing(), out);
}

}  // namespace rr::sql
