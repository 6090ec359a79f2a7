// Real cores pay each other through a model broker: a phase of faults, then a calm one in which
// everything must drain. This file has the faults, branch.h the workload and auditor.h the checks.
//
// RR_SOAK_RUNS sets the number of runs and RR_SEED the first one's seed. GLOG_v=1 shows each step.
#include <fmt/core.h>
#include <glog/logging.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <deque>
#include <functional>
#include <span>

#include "tests/simulation/branch.h"
#include "tests/simulation/model_broker.h"

namespace rr::testing {
namespace {

using namespace std::chrono_literals;

class Simulation {
 public:
  explicit Simulation(uint64_t seed) : dice_(seed) {
    for (size_t number = 0; number <= kQueues; ++number) {
      branches_.emplace_back(number, dice_, auditor_);
    }
    AddLinkFaults();
    AddBrokerFaults();
    AddMachineFaults();
    AddPeopleFaults();
  }

  int faulty_steps() const { return faulty_steps_; }

  const Auditor& Run() {
    for (int step = 0; step < faulty_steps_; ++step) FaultyStep();
    broker_.refusals = {};
    broker_.Reap();
    broker_.LandLateCopies(SIZE_MAX);
    StayCalmUntil([this] { return std::ranges::all_of(branches_, &Branch::HasSentAll); });
    // A message that was confirmed behind one that was then given up waits for the next mark.
    for (Branch& branch : branches_) branch.CloseGroups();
    StayCalmUntil([this] { return IsDrained(); });
    CheckTheEnd();
    return auditor_;
  }

 private:
  static constexpr int kMaxCalmSteps = 2000;
  static constexpr size_t kMaxBranches = 5;

  struct Fault {
    uint32_t odds = 0;
    std::function<void(Branch&)> strike;
  };

  void Add(uint32_t odds, std::function<void(Branch&)> strike) {
    faults_.push_back({dice_.OddsOrNever(odds), std::move(strike)});
  }

  void AddLinkFaults() {
    Add(15, [this](Branch& branch) { broker_.Cut(branch.number(), Role::kOutbound); });
    Add(15, [this](Branch& branch) { broker_.Cut(branch.number(), Role::kInbound); });
    Add(10, [this](Branch&) { broker_.LandLateCopies(1 + dice_.Below(4)); });
    Add(30, [this](Branch&) { Wait(Duration(dice_.Below(30'000))); });
  }

  void AddBrokerFaults() {
    broker_.refusals = {.nack_odds = dice_.OddsOrNever(8), .poison = true};
    Add(30, [this](Branch&) {
      broker_.refusals.missing.insert(dice_.OneIn(2) ? ExchangeName(dice_.Below(kExchanges))
                                                     : QueueName(dice_.Below(kQueues)));
    });
    Add(60, [this](Branch& branch) { broker_.CancelConsumers(branch.number()); });
  }

  void AddMachineFaults() {
    Add(30, [this](Branch& branch) { Crash(branch, /*reboot=*/dice_.OneIn(2)); });
    Add(40, [this](Branch& branch) { StepClock(branch); });
    Add(25, [this](Branch& branch) {
      if (branch.number() < kQueues || branches_.size() == kMaxBranches) return;
      branches_.emplace_back(branches_.size(), branch);
    });
  }

  void AddPeopleFaults() {
    Add(6, &Branch::NackOne);
    Add(30, &Branch::Die);
    Add(40, [this](Branch& branch) { stalled_steps_[branch.number()] = dice_.Below(30); });
    Add(10, &Branch::RetryFailed);
    Add(15, &Branch::SkipFailed);
    Add(6, &Branch::SkipUnsent);
    Add(25, [this](Branch& branch) { LoseARun(branch); });
  }

  // All that a run commits is given up, though some of it may be on its way.
  void LoseARun(Branch& branch) {
    Crash(branch, /*reboot=*/false);
    broker_.Connect(branch.number(), Role::kOutbound);
    Exchange(branch);
    const size_t before = branch.paid().size();
    branch.Pay();
    Flush(branch);
    broker_.Forget(branch.number());
    branch.agent().Restart();
    for (const std::string& id : std::span(branch.paid()).subspan(before)) branch.Skip(id);
  }

  void StepClock(Branch& branch) { branch.agent().clocks.since_1970 = dice_.Below(20'000) * 24h; }

  void Crash(Branch& branch, bool reboot) {
    VLOG(1) << branch.number() << (reboot ? " reboots" : " restarts");
    CoreHarness& agent = branch.agent();
    broker_.Work(branch.number());
    agent.TellAndDie(broker_.Receive(branch.number()));
    Flush(branch);
    broker_.Forget(branch.number());
    if (reboot) {
      agent.boot_id = std::to_string(dice_.Next());
      agent.clocks.since_boot = 0ms;
      StepClock(branch);
    }
    agent.Restart();
  }

  void Flush(Branch& branch) { broker_.Send(branch.number(), branch.agent().TakeCommands()); }

  void Wait(Duration time) {
    auditor_.Advance(time);
    for (Branch& branch : branches_) {
      branch.agent().Wait(time);
      Flush(branch);
    }
  }

  void Exchange(Branch& branch) {
    Flush(branch);
    broker_.Work(branch.number());
    std::vector<LinkEvent> events = broker_.Receive(branch.number());
    if (!events.empty()) branch.agent().Tell(std::move(events));
    Flush(branch);
  }

  void FaultyStep() {
    Branch& branch = dice_.Pick(branches_);
    for (const Fault& fault : faults_) {
      if (dice_.OneIn(fault.odds)) fault.strike(branch);
      Flush(branch);
    }
    // Things heal in every run, whichever faults it has.
    for (const Role role : {Role::kOutbound, Role::kInbound}) {
      if (dice_.OneIn(3)) broker_.Connect(branch.number(), role);
    }
    if (dice_.OneIn(12)) broker_.Reap();
    if (dice_.OneIn(25)) broker_.refusals.missing.clear();

    if (dice_.OneIn(4)) branch.Pay();
    Exchange(branch);
    uint32_t& stalled = stalled_steps_[branch.number()];
    if (stalled > 0) {
      --stalled;
    } else {
      branch.Work();
    }
    Wait(Duration(dice_.Below(300)));
  }

  void StayCalmUntil(const std::function<bool()>& done) {
    for (int step = 0; step < kMaxCalmSteps && !done(); ++step) CalmStep(step);
  }

  void CalmStep(int step) {
    for (Branch& branch : branches_) {
      broker_.Connect(branch.number(), Role::kOutbound);
      broker_.Connect(branch.number(), Role::kInbound);
      Exchange(branch);
      branch.Work();
      if (step % 20 != 0) continue;
      branch.RetryFailed();
      branch.MakeRoom();
    }
    Wait(500ms);
  }

  bool IsDrained() {
    return broker_.IsEmpty() && std::ranges::all_of(branches_, &Branch::IsDrained);
  }

  void CheckStore(Branch& branch) {
    for (const std::string& fault : branch.agent().Faults()) {
      auditor_.Expect(false, "verify", fault);
    }
  }

  void CheckTheEnd() {
    auditor_.Expect(broker_.IsEmpty(), "the broker", "it did not drain");
    int64_t sum_of_balances = 0;
    for (Branch& branch : branches_) {
      const api::StatusReply status = branch.agent().Status();
      auditor_.Expect(branch.IsDrained(), "an agent did not drain", ToJson(status));
      auditor_.CheckOutbox(branch.number(), status.outbox());
      sum_of_balances += branch.Earnings();
      CheckStore(branch);
    }
    if (!IsDrained()) return;
    auditor_.CheckMessages(sum_of_balances);

    // Long enough for every record to expire.
    Wait(100 * 24h);
    for (Branch& branch : branches_) {
      auditor_.Expect(branch.agent().IsAtRest(), "an agent", "it never comes to rest");
    }
    CheckStore(dice_.Pick(branches_));
  }

  Dice dice_;
  // The checks at the end are the strictest, so most runs get there soon. A few go deep.
  const int faulty_steps_ = dice_.OneIn(16) ? 600 : static_cast<int>(20 + dice_.Below(160));
  Auditor auditor_;
  ModelBroker broker_{dice_, auditor_};
  std::deque<Branch> branches_;
  std::vector<Fault> faults_;
  std::map<size_t, uint32_t> stalled_steps_;
};

uint64_t Setting(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoull(text);
}

uint64_t FirstSeed() {
  return Setting("RR_SEED",
                 ::testing::UnitTest::GetInstance()->random_seed() * uint64_t{1'000'000});
}

TEST(SimulationTest, ThePromisesHoldThroughFaults) {
  FLAGS_minloglevel = VLOG_IS_ON(1) ? google::GLOG_INFO : google::GLOG_ERROR;
  const uint64_t runs = Setting("RR_SOAK_RUNS", 200);
  std::map<std::string, uint64_t> tally;
  for (uint64_t seed = FirstSeed(); seed < FirstSeed() + runs; ++seed) {
    // Before the run, in case a CHECK ends the process.
    fmt::print(stderr, "RR_SEED={}\n", seed);
    Simulation simulation(seed);
    const Auditor& auditor = simulation.Run();
    EXPECT_THAT(auditor.breaches(), ::testing::IsEmpty())
        << "replay with RR_SOAK_RUNS=1 RR_SEED=" << seed;
    tally["runs"] += 1;
    tally["steps among faults"] += simulation.faulty_steps();
    for (const auto& [name, count] : auditor.tally()) tally[name] += count;
  }
  for (const auto& [name, count] : tally) fmt::print("{}: {}\n", name, count);
}

TEST(SimulationTest, ASeedFixesTheWholeRun) {
  EXPECT_TRUE(Simulation(FirstSeed()).Run().history() == Simulation(FirstSeed()).Run().history());
}

}  // namespace
}  // namespace rr::testing
