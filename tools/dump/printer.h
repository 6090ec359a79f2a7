// Prints rows as a table for people, or as JSON lines for scripts, in constant memory.
#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <vector>

namespace rr::dump {

using Cells = std::vector<std::string>;

class Printer {
 public:
  explicit Printer(bool json) : json_(json) {}
  Printer(const Printer&) = delete;
  Printer& operator=(const Printer&) = delete;
  ~Printer() { PrintGathered(); }

  void Heading(Cells cells) {
    if (!json_) Line(std::move(cells));
  }

  // `cells` is called only for a table.
  template <class MakeCells>
  void Row(const google::protobuf::Message& row, MakeCells cells) {
    json_ ? Json(row) : Line(cells());
  }

  bool json() const { return json_; }
  void Json(const google::protobuf::Message& row);
  // Makes the cells printable.
  void Line(Cells cells);

 private:
  void PrintGathered();

  const bool json_;
  // Columns are sized by a few hundred lines at a time, and only ever widen.
  std::vector<Cells> gathered_;
  std::vector<size_t> widths_;
  std::string buffer_;
};

}  // namespace rr::dump
