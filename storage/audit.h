// What the parts of Verify share. Private to storage/.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <utility>

#include "storage/reader.h"

namespace rr::storage {

struct Audit {
  template <class Record, class Check>
  void Each(Range<Record> range, Check check) {
    for (auto cursor = reader.Scan(std::move(range)); cursor.Next(); ++records) {
      check(cursor.key(), cursor.record());
    }
  }

  // Once a read has failed, every rule would fail with it.
  template <class... Args>
  void Expect(bool holds, fmt::format_string<Args...> fault, Args&&... args) {
    if (!holds && reader.status().ok()) report(fmt::format(fault, std::forward<Args>(args)...));
  }

  void ExpectCount(std::string_view what, uint64_t claimed, uint64_t found) {
    Expect(claimed == found, "the store counts {} {}, but there are {}", claimed, what, found);
  }

  Reader reader;
  const std::function<void(const std::string&)>& report;
  const Ledger ledger = reader.Get(LedgerKey()).value_or(Ledger());
  uint64_t records = 0;
};

void AuditOutbox(Audit& audit);
void AuditInbox(Audit& audit);

}  // namespace rr::storage
