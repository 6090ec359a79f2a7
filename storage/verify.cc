#include "storage/verify.h"

#include "base/status.h"
#include "storage/audit.h"

namespace rr::storage {
namespace {

void AuditCommits(Audit& audit) {
  const uint64_t last_version = audit.ledger.last_version();
  audit.reader.Get(TopologyKey());
  audit.Each(StateRange(), [&](std::string_view key, const StateRecord& state) {
    const ScopedName name = ParseStateKey(key);
    audit.Expect(state.version() > 0 && state.version() <= last_version,
                 "key {} of {} has version {}, which no commit had", name.name, name.application,
                 state.version());
  });
  audit.Each(IdempotencyRange(), [&](std::string_view /*key*/, const IdempotencyRecord& record) {
    audit.Expect(record.version() <= last_version,
                 "an idempotency key names version {}, which no commit had", record.version());
  });
}

void AuditExpiry(Audit& audit) {
  for (int kind = 0; kind < audit.ledger.expiring_bytes_size(); ++kind) {
    uint64_t bytes = 0;
    audit.Each(ExpiryRange(static_cast<ExpiryPage::Kind>(kind)),
               [&](std::string_view /*key*/, const ExpiryPage& page) { bytes += page.bytes(); });
    audit.ExpectCount("bytes of expiring records", audit.ledger.expiring_bytes(kind), bytes);
  }
}

}  // namespace

uint64_t Verify(const Store& store, const std::function<void(const std::string&)>& report) {
  Audit audit{Reader(store), report};
  AuditCommits(audit);
  AuditOutbox(audit);
  AuditInbox(audit);
  AuditExpiry(audit);
  if (!audit.reader.status().ok()) report(std::string(Reason(audit.reader.status())));
  return audit.records;
}

}  // namespace rr::storage
