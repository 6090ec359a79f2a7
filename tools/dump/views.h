// What each rr-dump command shows.
#pragma once

#include <algorithm>
#include <string>

#include "absl/status/status.h"
#include "base/text.h"
#include "storage/reader.h"
#include "storage/store_clock.h"
#include "tools/dump/printer.h"
#include "tools/dump/rows.pb.h"

namespace rr::dump {

inline std::string Age(uint64_t milliseconds) { return FormatDuration(Duration(milliseconds)); }
inline std::string Preview(std::string_view bytes) { return Printable(bytes, 80); }

struct View {
  uint64_t AgeMs(uint64_t stamp) const {
    return std::max(now - storage::ToStamp(stamp), Duration::zero()).count();
  }

  const storage::Store& store;
  storage::Reader reader;
  storage::Ledger ledger;
  storage::Stamp now;
  Printer printer;
};

// A read that failed is left in the reader's status.
absl::Status ShowSummary(View& view);
absl::Status ShowOutbox(View& view);
absl::Status ShowInbox(View& view);
absl::Status ShowConsumed(View& view);
absl::Status ShowSequences(View& view);
absl::Status ShowState(View& view);
absl::Status ShowFaults(View& view);

}  // namespace rr::dump
