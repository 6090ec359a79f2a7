// What each rr-dump command shows.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "base/text.h"
#include "storage/inbox_keys.h"
#include "storage/reader.h"
#include "storage/store_clock.h"
#include "tools/dump/printer.h"
#include "tools/dump/rows.pb.h"

namespace rr::dump {

inline std::string Age(uint64_t milliseconds) { return FormatDuration(Duration(milliseconds)); }
inline std::string Preview(std::string_view bytes) { return Printable(bytes, 80); }

// Which rows to show. It is given only what the command's rows have.
struct Filter {
  using Wanted = std::optional<std::string>;

  template <class Row>
  bool Passes(const Row& row) const {
    bool passes = Allows(application, row.application());
    if constexpr (requires { row.group(); }) passes &= Allows(group, row.group());
    if constexpr (requires { row.state(); }) passes &= Allows(state, row.state());
    if constexpr (requires { row.queue(); }) passes &= Allows(queue, row.queue());
    if constexpr (requires { row.exchange(); }) {
      passes &= Allows(exchange, row.exchange()) && Allows(routing_key, row.routing_key());
    }
    return passes;
  }
  static bool Allows(const Wanted& wanted, std::string_view actual) {
    return !wanted || *wanted == actual;
  }

  Wanted application, group, state, queue, exchange, routing_key;
};

struct View {
  // Prints the row if it passes the filter.
  template <class Row, class MakeCells>
  void Show(const Row& row, MakeCells cells) {
    if (filter.Passes(row)) printer.Row(row, cells);
  }

  uint64_t AgeMs(uint64_t stamp) const {
    return std::max(now - storage::ToStamp(stamp), Duration::zero()).count();
  }

  storage::Reader reader;
  storage::Ledger ledger;
  storage::Stamp now;
  Filter filter;
  Printer printer;
};

OutboxRow RowOf(View& view, storage::Slot slot, storage::OutboxRecord message);
InboxRow RowOf(View& view, const storage::SubscriptionRecord& subscription, storage::InboxSlot slot,
               const storage::InboxEntry& entry);
ConsumedRow RowOf(View& view, const storage::ConsumeName& name,
                  const storage::ConsumeRecord& record);

void ShowFault(const std::string& fault, Printer& printer);
absl::Status ShowFaults(const std::string& dir, Printer& printer);

// A read that failed is left in the reader's status.
absl::Status ShowSummary(View& view);
absl::Status ShowOutbox(View& view);
absl::Status ShowInbox(View& view);
absl::Status ShowConsumed(View& view);
absl::Status ShowSequences(View& view);
absl::Status ShowState(View& view);
// Says where a message is, what it waits for and what to do. Fails if there is no trace of it.
absl::Status Find(View& view, const std::string& id);

}  // namespace rr::dump
