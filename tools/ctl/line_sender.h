// Commits lines as messages, in order, with several commits under way.
//
// Each commit also moves a counter key from the number of lines before it to the number after it,
// and fails if the counter stands anywhere else. So no commit takes effect behind a refused one,
// and after a lost connection the counter says which did. The key is deleted at the end.
#pragma once

#include <deque>
#include <string>

#include "agent/client/client.h"
#include "tools/ctl/input.h"
#include "tools/ctl/reports.pb.h"

namespace rr::ctl {

class LineSender {
 public:
  // Every message is `pattern` with a line as its body.
  LineSender(Client& agent, api::Message pattern);

  // Returns at the end of the input, at the first line that cannot be committed, or on an
  // interrupt.
  absl::Status Run(Input& input);
  const LinesReport& report() const { return report_; }

 private:
  struct Batch {
    api::Request request;
    // Of the lines up to its last.
    uint64_t count = 0;
    uint64_t last_line = 0;
  };

  absl::Status Pump(Input& input);
  // Sends the lines that are there to be read. False if there are none.
  bool SendBatch(Input& input);
  void Transmit(const Batch& batch);
  absl::Status AwaitOldest();
  absl::Status Recover(const absl::Status& cause);
  void NoteCommitted(uint64_t count);

  Client& agent_;
  const api::Message pattern_;
  const std::string counter_;
  std::deque<Batch> under_way_;
  uint64_t sent_ = 0;
  int fruitless_recoveries_ = 0;
  LinesReport report_;
};

}  // namespace rr::ctl
