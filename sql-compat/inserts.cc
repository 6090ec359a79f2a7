#include "sql-compat/inserts.h"

#include <fmt/format.h>

#include "base/units.h"

namespace rr::sql {
namespace {

constexpr size_t kStatementBytes = 256 * kKiB;
constexpr size_t kPieceBytes = 256 * kKiB;

std::string_view BinaryOf(const Value& value) {
  if (const auto* binary = std::get_if<Binary>(&value)) return binary->bytes;
  if (const auto* encoded = std::get_if<Encoded>(&value)) return encoded->bytes;
  return {};
}

}  // namespace

Inserts::Inserts(const Table& table, std::FILE* out) : out_(out) {
  std::vector<std::string> names;
  names.reserve(table.columns.size());
  for (const Column& column : table.columns) names.push_back(QuoteName(column.name));
  opening_ =
      fmt::format("INSERT INTO {} ({}) VALUES", QuoteName(table.name), fmt::join(names, ", "));
  // Even strict mode cuts off trailing spaces that do not fit, with no more than a note.
  closing_ = ";\n" + Require("@@warning_count = 0",
                             "rr-sql: a value does not fit its column in " + table.name);
}

void Inserts::Add(const std::vector<Value>& row) {
  rows_.append(rows_.empty() ? "\n(" : ",\n(");
  for (const Value& value : row) {
    const std::string_view bytes = BinaryOf(value);
    bytes.size() > kPieceBytes ? AppendInPieces(bytes) : AppendLiteral(value, rows_);
    rows_.push_back(',');
  }
  rows_.back() = ')';
  if (rows_.size() >= kStatementBytes || pieces_ > 0) Flush();
}

// In hexadecimal, the largest body would not fit in one statement.
void Inserts::AppendInPieces(std::string_view bytes) {
  rows_.append("CONCAT(");
  for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
    const std::string variable = fmt::format("@rr_piece{}", ++pieces_);
    Write(fmt::format("SET {} = _binary {};\n", variable,
                      Literal(Binary{bytes.substr(at, kPieceBytes)})));
    rows_.append(variable).push_back(',');
  }
  rows_.back() = ')';
}

void Inserts::Flush() {
  if (rows_.empty()) return;
  Write(opening_);
  Write(rows_);
  Write(closing_);
  rows_.clear();
  pieces_ = 0;
}

void Inserts::Write(std::string_view sql) {
  if (std::ferror(out_) == 0) std::fwrite(sql.data(), 1, sql.size(), out_);
}

}  // namespace rr::sql
