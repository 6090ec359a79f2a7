// The workload: a bank's branch on one agent. It pays other branches, debiting its balance in the
// commit that sends the money and crediting it in the commit that acks, so a lost or repeated
// message changes the bank's total.
#pragma once

#include <deque>
#include <string>

#include "tests/simulation/auditor.h"
#include "tests/simulation/dice.h"
#include "tests/support/core_harness.h"

namespace rr::testing {

// The first branches each have a queue. The others only pay, and so can be cloned.
inline constexpr size_t kQueues = 2;
inline constexpr size_t kExchanges = 2;
inline std::string QueueName(size_t number) { return "q" + std::to_string(number); }
inline std::string ExchangeName(size_t number) { return "x" + std::to_string(number); }

class Branch {
 public:
  Branch(size_t number, Dice& dice, Auditor& auditor);
  // A clone, on a copy of the original's store.
  Branch(size_t number, Branch& original);

  size_t number() const { return number_; }
  const std::vector<std::string>& paid() const { return paid_; }
  CoreHarness& agent() { return agent_; }

  void Pay();
  // One plain payment to each queue in each group. Its mark closes the group's last gaps.
  void CloseGroups();
  // Takes some deliveries, or finishes some that it has.
  void Work();
  void NackOne();
  // The application's connection closes, and it starts again.
  void Die();

  // The operator's part.
  void RetryFailed();
  void SkipFailed();
  void SkipUnsent();
  void Skip(const std::string& id);
  // Lifts the quota if `status` says that it alone holds things up.
  void MakeRoom();

  bool HasSentAll();
  bool IsDrained();
  // What its payments and takings have changed.
  int64_t Earnings() { return Balance() - opening_balance_; }

 private:
  // How often a payment has each feature.
  struct Habits {
    explicit Habits(Dice& dice);
    uint32_t groups, other_route, priority, ttl, delay, replace, few_attempts, poison;
  };

  api::Response Call(const api::Request& request);
  int64_t Balance();
  void Subscribe(uint64_t quota);
  api::Message NewPayment();
  void AddPayment(api::Commit& commit, const api::Message& payment);
  bool Commit(const api::Request& request);
  void HearEvents();
  void FinishSome();

  const size_t number_;
  Dice& dice_;
  Auditor& auditor_;
  const Habits habits_{dice_};
  CoreHarness agent_;
  int64_t opening_balance_ = 0;
  std::deque<api::Delivery> in_hand_;
  std::vector<std::string> paid_;
};

}  // namespace rr::testing
