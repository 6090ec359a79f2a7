// rr-ctl's commands. Each reads the flags that main.cc lists for it.
#pragma once

#include "base/program.h"

namespace rr::ctl {

// monitor.cc
absl::Status ShowStatus(const Operands& none);
absl::Status CheckHealth(const Operands& none);
absl::Status Drain(const Operands& none);

// send.cc and receive.cc
absl::Status Send(const Operands& body);
absl::Status Receive(const Operands& queue);

// requests.cc
absl::Status Get(const Operands& key);
absl::Status Put(const Operands& key_and_value);
absl::Status DeclareExchange(const Operands& name);
absl::Status DeclareQueue(const Operands& name);
absl::Status DeclareBinding(const Operands& exchange_and_queue);
absl::Status Subscribe(const Operands& queue);
absl::Status Unsubscribe(const Operands& queue);
absl::Status Backup(const Operands& directory);

// repairs.cc
absl::Status RetryOutbox(const Operands& ids);
absl::Status SkipOutbox(const Operands& ids);
absl::Status RetryInbox(const Operands& ids);
absl::Status SkipInbox(const Operands& ids);
absl::Status ReleaseInbox(const Operands& ids);
absl::Status ClearDamage(const Operands& none);

}  // namespace rr::ctl
