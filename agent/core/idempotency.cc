#include "agent/core/idempotency.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "agent/core/digest.h"

namespace rr {
namespace {

std::string Fingerprint(const api::Commit& commit) {
  std::string bytes(commit.ByteSizeLong(), '\0');
  {
    google::protobuf::io::ArrayOutputStream array(bytes.data(), static_cast<int>(bytes.size()));
    google::protobuf::io::CodedOutputStream stream(&array);
    // Otherwise the order of headers differs from one run to the next.
    stream.SetSerializationDeterministic(true);
    commit.SerializeWithCachedSizes(&stream);
  }
  return Digest(bytes);
}

}  // namespace

Idempotency::Idempotency(Turn& turn, Retention& retention, std::string_view application,
                         const api::Commit& commit)
    : turn_(turn), retention_(retention), key_{application, commit.idempotency_key()} {
  if (!key_.name.empty()) fingerprint_ = Fingerprint(commit);
}

MaybeError Idempotency::Replay(api::CommitReply& reply) {
  if (key_.name.empty()) return std::nullopt;
  RR_RETURN_IF_REFUSED(CheckLimit("idempotency_key", key_.name.size(), limits::kKeyBytes));
  const auto record = turn_.batch.Get(storage::IdempotencyKey(key_));
  if (!record) return std::nullopt;
  if (record->fingerprint() != fingerprint_) {
    api::Error error = InvalidArgument(
        "idempotency_key {} was used for a different commit, at version {}; choose a new key",
        key_.name, record->version());
    error.set_operation("idempotency_key");
    return error;
  }
  reply.set_version(record->version());
  *reply.mutable_message_ids() = record->message_ids();
  *reply.mutable_add_results() = record->add_results();
  reply.set_replayed(true);
  return std::nullopt;
}

void Idempotency::Record(const api::CommitReply& reply) {
  if (key_.name.empty()) return;
  storage::IdempotencyRecord record;
  record.set_fingerprint(fingerprint_);
  record.set_version(reply.version());
  *record.mutable_message_ids() = reply.message_ids();
  *record.mutable_add_results() = reply.add_results();
  record.set_stamp(storage::ToStored(turn_.now));
  auto key = storage::IdempotencyKey(key_);
  retention_.List(storage::ExpiryPage::IDEMPOTENCY_KEYS, key.bytes, record.ByteSizeLong());
  turn_.batch.Put(std::move(key), record);
}

}  // namespace rr
