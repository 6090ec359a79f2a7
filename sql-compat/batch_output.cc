#include "sql-compat/batch_output.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"

namespace rr::sql {
namespace {

using Fields = std::vector<std::string>;

absl::StatusOr<std::string> Unescape(std::string_view field) {
  constexpr std::string_view kLetters = "0nt\\";
  constexpr std::string_view kMeanings("\0\n\t\\", 4);
  std::string bytes;
  for (size_t i = 0; i < field.size(); ++i) {
    if (field[i] != '\\') {
      bytes.push_back(field[i]);
      continue;
    }
    const size_t escape = ++i < field.size() ? kLetters.find(field[i]) : std::string_view::npos;
    if (escape == std::string_view::npos) {
      return Invalid("\"{}\" has a stray backslash; run mysql with --batch and without --raw",
                     Printable(field, 80));
    }
    bytes.push_back(kMeanings[escape]);
  }
  return bytes;
}

// Where the wanted columns are among the input's.
class Header {
 public:
  absl::Status Read(const std::string& line, const std::vector<BatchColumn>& wanted) {
    line_ = line;
    const Fields names = absl::StrSplit(line, '\t');
    width_ = names.size();
    for (const BatchColumn& column : wanted) {
      const auto matches = [&](const std::string& name) {
        return absl::AsciiStrToLower(absl::StripAsciiWhitespace(name)) == column.name;
      };
      const auto count = std::ranges::count_if(names, matches);
      if (count > 1) return Invalid("there are {} columns named {}", count, column.name);
      if (count == 0 && column.required) {
        return Invalid(
            "there is no column {} in \"{}\"; expected the UTF-8 output of mysql --batch, with "
            "its column names",
            column.name, Printable(line, 120));
      }
      places_.push_back(std::ranges::find_if(names, matches) - names.begin());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<BatchRow> Pick(const std::string& line) const {
    const Fields fields = absl::StrSplit(line, '\t');
    if (fields.size() != width_) {
      return Invalid("expected {} fields with tabs between them, not {}", width_, fields.size());
    }
    BatchRow row(places_.size());
    for (size_t i = 0; i < row.size(); ++i) {
      if (places_[i] == width_) continue;
      absl::StatusOr<std::string> field = Unescape(fields[places_[i]]);
      RR_RETURN_IF_ERROR(field.status());
      row[i] = *std::move(field);
    }
    return row;
  }

  const std::string& line() const { return line_; }

 private:
  std::string line_;
  size_t width_ = 0;
  // `width_` for a column that the input lacks.
  std::vector<size_t> places_;
};

}  // namespace

absl::Status ReadBatchOutput(std::istream& input, const std::vector<BatchColumn>& wanted,
                             const std::function<absl::Status(const BatchRow&)>& visit) {
  Header header;
  bool any_row = false;
  const auto take = [&](const std::string& line) {
    // The names come again where the output of two queries has been joined.
    if (absl::StripAsciiWhitespace(line).empty() || line == header.line()) return absl::OkStatus();
    if (header.line().empty()) return header.Read(line, wanted);
    any_row = true;
    const absl::StatusOr<BatchRow> row = header.Pick(line);
    return row.ok() ? visit(*row) : row.status();
  };
  std::string line;
  for (uint64_t number = 1; std::getline(input, line); ++number) {
    if (number == 1 && line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
    if (line.ends_with('\r')) line.pop_back();
    if (const absl::Status status = take(line); !status.ok()) {
      return Explain(fmt::format("line {}", number), status);
    }
  }
  if (input.bad()) return SystemError("cannot read it");
  if (header.line().empty()) return Invalid("it is empty, so the query failed or found no rows");
  if (!any_row) return Invalid("no row follows the column names; lines must end in LF or CRLF");
  return absl::OkStatus();
}

}  // namespace rr::sql
