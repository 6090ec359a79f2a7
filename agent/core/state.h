// One application's key space.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "agent/protocol/errors.h"
#include "storage/batch.h"

namespace rr {

class State {
 public:
  State(storage::Batch& batch, std::string_view application)
      : batch_(batch), application_(application) {}

  MaybeError Get(const api::Get& request, api::GetReply& reply);
  MaybeError Scan(const api::Scan& request, api::ScanReply& reply);

  // Tests a commit's conditions and works out its adds, changing nothing.
  MaybeError Check(const api::Commit& commit, api::CommitReply& reply);
  // Applies the writes that Check passed, at the reply's version. Takes their values.
  void Apply(api::Commit& commit, const api::CommitReply& reply);

 private:
  storage::Key<storage::StateRecord> KeyOf(std::string_view key) const {
    return storage::StateKey({application_, key});
  }
  MaybeError CheckCondition(const api::Condition& condition);
  MaybeError WorkOutAdds(const api::Commit& commit, api::CommitReply& reply);
  MaybeError ReadKeys(const api::Scan& request, api::ScanReply& reply);
  MaybeError ReadPage(const api::Scan& request, api::ScanReply& reply);

  storage::Batch& batch_;
  std::string_view application_;
};

}  // namespace rr
