#include "sql-compat/import.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/status.h"
#include "storage/batch.h"
#include "storage/expiry.h"
#include "storage/inbox_keys.h"
#include "storage/store_clock.h"

namespace rr::sql {
namespace {

using storage::ConsumeRecord;
using storage::ExpiryPage;

constexpr ExpiryPage::Kind kKind = ExpiryPage::CONSUME_RECORDS;
constexpr uint64_t kPercentOfStore = storage::PercentOfCap(kKind);

storage::Key<ConsumeRecord> KeyOf(const ConsumedId& id) {
  return {storage::Family::kHistory, id.key};
}

class Importer {
 public:
  Importer(storage::Store& store, const std::string& boot_id)
      : batch_(store), ledger_(batch_.Get(storage::LedgerKey()).value_or(storage::Ledger())) {
    if (ledger_.expiring_bytes().empty()) ledger_.add_expiring_bytes(0);
    const ClockReading now = ReadClocks();
    storage::StoreClock(ledger_.clock(), boot_id, now).Mark(now, *ledger_.mutable_clock());
  }

  // Keeps the ids that are to be written, oldest first, since they will expire in this order.
  absl::StatusOr<ImportReport> Select(std::vector<ConsumedId>& ids) {
    ImportReport report;
    const size_t rows = ids.size();
    std::ranges::sort(ids, {}, &ConsumedId::key);
    ids.erase(std::ranges::unique(ids, {}, &ConsumedId::key).begin(), ids.end());
    std::erase_if(ids, [&](const ConsumedId& id) {
      const ConsumeRecord record = batch_.Get(KeyOf(id)).value_or(ConsumeRecord());
      const bool in_use = record.state() == ConsumeRecord::IN_INBOX || !record.waiters().empty();
      report.in_use += in_use ? 1 : 0;
      return in_use || storage::IsFinished(record);
    });
    RR_RETURN_IF_ERROR(batch_.status());
    std::ranges::sort(ids, {}, [&](const ConsumedId& id) { return WallTime(id); });

    uint64_t bytes = ledger_.expiring_bytes(kKind);
    for (const ConsumedId& id : ids) bytes += ListedBytes(id);
    report.needed_mebibytes = (bytes / kPercentOfStore + 1) * 100 / kMiB + 1;
    report.added = ids.size();
    report.known = rows - report.added - report.in_use;
    return report;
  }

  absl::Status WritePage(std::span<const ConsumedId> ids, storage::Durability durability) {
    ExpiryPage page;
    for (const ConsumedId& id : ids) {
      batch_.Put(KeyOf(id), RecordOf(id));
      page.add_keys(id.key);
      page.set_bytes(page.bytes() + ListedBytes(id));
    }
    ledger_.set_last_number(ledger_.last_number() + 1);
    ledger_.set_expiring_bytes(kKind, ledger_.expiring_bytes(kKind) + page.bytes());
    batch_.Put(storage::ExpiryKey(kKind, ledger_.clock().stamp(), ledger_.last_number()), page);
    batch_.Put(storage::LedgerKey(), ledger_);
    return batch_.Write(durability);
  }

 private:
  int64_t WallTime(const ConsumedId& id) const {
    return id.wall_time.value_or(ledger_.clock().wall_ms() / 1000);
  }

  // Its age starts now: another machine's clock says nothing about the store's.
  ConsumeRecord RecordOf(const ConsumedId& id) const {
    ConsumeRecord record;
    record.set_state(ConsumeRecord::CONSUMED);
    record.set_stamp(ledger_.clock().stamp());
    record.set_wall_time(WallTime(id));
    return record;
  }

  uint64_t ListedBytes(const ConsumedId& id) const {
    return storage::ExpiringBytes(id.key, RecordOf(id).ByteSizeLong());
  }

  storage::Batch batch_;
  storage::Ledger ledger_;
};

}  // namespace

absl::StatusOr<ImportReport> Import(storage::Store& store, std::vector<ConsumedId> ids,
                                    uint64_t max_store_bytes) {
  const auto boot_id = ReadBootId();
  RR_RETURN_IF_ERROR(boot_id.status());
  Importer importer(store, *boot_id);
  absl::StatusOr<ImportReport> report = importer.Select(ids);
  RR_RETURN_IF_ERROR(report.status());
  if (!ids.empty() && report->needed_mebibytes * kMiB > max_store_bytes) {
    return Failure(
        "nothing was imported: consume records may take {}% of the store, so the agent would "
        "delete the oldest; select fewer rows, or give both the agent and this import "
        "--max_store_size={}MiB or more",
        kPercentOfStore, report->needed_mebibytes);
  }
  for (std::span<const ConsumedId> rest = ids; !rest.empty();) {
    const auto page = rest.first(std::min<size_t>(rest.size(), storage::kKeysPerExpiryPage));
    rest = rest.subspan(page.size());
    RR_RETURN_IF_ERROR(importer.WritePage(
        page, rest.empty() ? storage::Durability::kSynced : storage::Durability::kBuffered));
  }
  return report;
}

}  // namespace rr::sql
