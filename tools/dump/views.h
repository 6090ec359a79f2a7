// What each rr-dump command shows.
#pragma once

#include "absl/status/status.h"
#include "storage/reader.h"
#include "storage/store_clock.h"
#include "tools/dump/printer.h"

namespace rr::dump {

struct View {
  const storage::Store& store;
  storage::Reader reader;
  storage::Ledger ledger;
  storage::Stamp now;
  Printer printer;
};

// A read that failed is left in the reader's status.
absl::Status ShowSummary(View& view);
absl::Status ShowOutbox(View& view);
absl::Status ShowSequences(View& view);
absl::Status ShowState(View& view);
absl::Status ShowFaults(View& view);

}  // namespace rr::dump
