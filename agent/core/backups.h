// The backup that is under way, if any. It is copied by another thread, so commits go on.
#pragma once

#include <future>
#include <optional>
#include <thread>

#include "agent/core/replies.h"
#include "agent/core/turn.h"
#include "storage/backup.h"

namespace rr {

class Backups {
 public:
  Backups(Turn& turn, const storage::Store& store, Replies& replies)
      : turn_(turn), store_(store), replies_(replies) {}

  // The reply comes when the copy is whole.
  MaybeError Start(ClientId client, uint32_t request_id, const api::Backup& request) {
    if (!request.directory().starts_with('/') ||
        request.directory().find('\0') != std::string::npos) {
      return InvalidArgument("directory must be an absolute path");
    }
    if (job_) return MakeError(api::Error::UNAVAILABLE, "another backup is under way");
    job_.emplace(client, request_id, request.directory());
    return std::nullopt;
  }

  // Call with the batch written, so that the copy has the requests that came before it.
  void Advance() {
    if (!job_) return;
    if (!job_->outcome.valid()) {
      std::packaged_task task(
          [from = store_.dir(), to = job_->directory](const std::stop_token& stop) {
            return storage::Backup(from, to, stop);
          });
      job_->outcome = task.get_future();
      job_->thread = std::jthread(std::move(task));
    }
    if (job_->outcome.wait_for(Duration::zero()) == std::future_status::ready) Finish();
  }

  void Abandon() {
    if (!job_) return;
    job_->thread.request_stop();
    Finish();
  }

  Deadline NextDeadline() const { return job_ ? Deadline(turn_.now + Duration(20)) : std::nullopt; }

 private:
  struct Job {
    ClientId client;
    uint32_t request_id;
    std::string directory;
    std::future<absl::Status> outcome;
    std::jthread thread;
  };

  void Finish() {
    const absl::Status status =
        job_->outcome.valid() ? job_->outcome.get() : Failure("the agent is stopping");
    api::Response& response = replies_.New(job_->request_id);
    response.mutable_backup();
    if (!status.ok()) {
      *response.mutable_error() = InvalidArgument("no backup was made: {}", Reason(status));
    }
    replies_.Add(job_->client, response);
    job_.reset();
  }

  Turn& turn_;
  const storage::Store& store_;
  Replies& replies_;
  std::optional<Job> job_;
};

}  // namespace rr
