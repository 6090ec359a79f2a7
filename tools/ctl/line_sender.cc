#include "tools/ctl/line_sender.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/system.h"
#include "tools/ctl/console.h"

namespace rr::ctl {
namespace {

constexpr size_t kCommitsUnderWay = 8;
// A batch ends with the line that takes it to either. Both are well within a request's limits.
constexpr int kBatchLines = 1000;
constexpr size_t kBatchBytes = 256 * kKiB;
constexpr int kMaxFruitlessRecoveries = 3;
// Bounds the wait for an interrupt that came just before a read.
constexpr Duration kIdleWait{1000};

}  // namespace

LineSender::LineSender(Client& agent, api::Message pattern)
    : agent_(agent),
      pattern_(std::move(pattern)),
      counter_(fmt::format("rr-ctl/send/{:016x}", SystemRandom())) {
  report_.set_committed(0);
  report_.set_last_line(0);
}

absl::Status LineSender::Run(Input& input) {
  absl::Status status = Pump(input);
  // With lines in doubt, the counter is what will settle it.
  if (report_.committed() > 0 && report_.in_doubt() == 0) {
    const absl::Status deleted = agent_.Commit(Transaction().Delete(counter_)).status();
    if (!deleted.ok()) Note(fmt::format("the key {} is left over: {}", counter_, Reason(deleted)));
  }
  return status;
}

absl::Status LineSender::Pump(Input& input) {
  while (!input.ended() && !Interrupted()) {
    const bool sent = under_way_.size() < kCommitsUnderWay && SendBatch(input);
    if (!sent && !under_way_.empty()) RR_RETURN_IF_ERROR(AwaitOldest());
  }
  while (!under_way_.empty()) RR_RETURN_IF_ERROR(AwaitOldest());
  return input.ended() ? input.status() : Failure("interrupted");
}

bool LineSender::SendBatch(Input& input) {
  Batch batch;
  api::Commit& commit = *batch.request.mutable_commit();
  const size_t pattern_bytes = pattern_.ByteSizeLong();
  for (size_t bytes = 0; bytes < kBatchBytes && commit.messages_size() < kBatchLines;) {
    const bool idle = under_way_.empty() && commit.messages().empty();
    const auto line = input.NextLine(idle ? kIdleWait : Duration::zero());
    if (!line) break;
    api::Message& message = *commit.add_messages() = pattern_;
    message.mutable_body()->set_bytes(line->data(), line->size());
    bytes += pattern_bytes + line->size();
    batch.last_line = input.line_number();
  }
  if (commit.messages().empty()) return false;

  batch.count = sent_ += commit.messages_size();
  const auto total = static_cast<int64_t>(sent_);
  commit.MergeFrom(Transaction().Add(counter_, commit.messages_size(), total, total).commit());
  Transmit(under_way_.emplace_back(std::move(batch)));
  return true;
}

void LineSender::Transmit(const Batch& batch) {
  // A lost connection shows when the reply is awaited.
  Pipeline& pipeline = agent_.pipeline();
  if (pipeline.Send(batch.request).ok()) pipeline.Flush().IgnoreError();
}

absl::Status LineSender::AwaitOldest() {
  Pipeline& pipeline = agent_.pipeline();
  const absl::StatusOr<api::Response> reply = pipeline.NextReply();
  if (reply.ok() && !reply->has_error()) {
    NoteCommitted(under_way_.front().count);
    return absl::OkStatus();
  }
  while (pipeline.unanswered() > 0) pipeline.NextReply().IgnoreError();
  if (!reply.ok()) return Recover(Failure("the agent closed the connection"));
  const api::Error& error = reply->error();
  const bool passing =
      error.code() == api::Error::UNAVAILABLE || error.code() == api::Error::OUTCOME_UNKNOWN;
  return passing ? Recover(StatusOf(error)) : StatusOf(error);
}

absl::Status LineSender::Recover(const absl::Status& cause) {
  const absl::StatusOr<api::GetReply> counter = agent_.Get(counter_);
  if (!counter.ok()) {
    report_.set_in_doubt(sent_ - report_.committed());
    return Failure(
        "{} ({}); once it is back, the key {} has the number of lines committed, or is "
        "absent if none was",
        Reason(cause), Reason(counter.status()), counter_);
  }
  if (uint64_t count = 0; absl::SimpleAtoi(Bytes(counter->value()), &count)) NoteCommitted(count);
  if (++fruitless_recoveries_ > kMaxFruitlessRecoveries) return cause;
  for (const Batch& batch : under_way_) Transmit(batch);
  return absl::OkStatus();
}

void LineSender::NoteCommitted(uint64_t count) {
  for (; !under_way_.empty() && under_way_.front().count <= count; under_way_.pop_front()) {
    report_.set_committed(under_way_.front().count);
    report_.set_last_line(under_way_.front().last_line);
    fruitless_recoveries_ = 0;
  }
}

}  // namespace rr::ctl
