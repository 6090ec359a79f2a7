// Client::Consume. A batch's commits are pipelined, so they share their syncs.
#include <algorithm>
#include <exception>
#include <optional>

#include "agent/client/client.h"
#include "base/status.h"

namespace rr {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint32_t kLargestBatch = 1000;
// Batches are sized to take about this long, so that a slow handler stays far within its leases.
constexpr Duration kBatchTime{200};
// How soon a stop is noticed.
constexpr Duration kWait{500};

// Returns the error, if the handler throws.
std::optional<std::string> Run(const Client::Handler& handler, const api::Delivery& delivery,
                               Transaction& transaction) {
  try {
    handler(delivery, transaction);
    return std::nullopt;
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return "the handler threw";
  }
}

// Whatever is neither acked nor nacked, as the agent has gone, is delivered again.
void HandleBatch(Client& client, const Client::Handler& handler, const api::ReceiveReply& batch) {
  Pipeline& pipeline = client.pipeline();
  bool given_back = false;
  api::Request request;
  for (int i = 0; i < batch.deliveries_size() && !pipeline.is_lost(); ++i) {
    const api::Delivery& delivery = batch.deliveries(i);
    if (given_back && delivery.follows()) continue;
    Transaction transaction;
    std::optional<std::string> error = Run(handler, delivery, transaction);
    if (!error) {
      request.set_id(i);
      *request.mutable_commit() = std::move(transaction.Ack(delivery)).commit();
      if (const absl::Status sent = pipeline.Send(request); !sent.ok()) error = Reason(sent);
    }
    given_back = error.has_value();
    if (error) client.Nack(delivery, *error).IgnoreError();
  }
  while (pipeline.unanswered() > 0) {
    const absl::StatusOr<api::Response> reply = pipeline.NextReply();
    if (!reply.ok() || !reply->has_error() || reply->error().code() == api::Error::LEASE_LOST) {
      continue;
    }
    client.Nack(batch.deliveries(static_cast<int>(reply->id())), reply->error().message())
        .IgnoreError();
  }
}

}  // namespace

absl::Status Client::Consume(const std::string& queue, const Handler& handler,
                             const std::stop_token& stop) {
  if (pipeline_.unanswered() > 0) {
    return StatusOf(InvalidArgument("take the pipelined replies first"));
  }
  for (uint32_t max = 1; !stop.stop_requested();) {
    const absl::StatusOr<api::ReceiveReply> batch = Receive(queue, max, kWait);
    RR_RETURN_IF_ERROR(batch.status());
    const Clock::time_point start = Clock::now();
    HandleBatch(*this, handler, *batch);
    if (Clock::now() - start > kBatchTime) {
      max = std::max(batch->deliveries_size() / 2, 1);
    } else if (std::cmp_equal(batch->deliveries_size(), max)) {
      max = std::min(2 * max, kLargestBatch);
    }
  }
  return absl::OkStatus();
}

}  // namespace rr
