// RR_SOAK_RUNS sets the number of cuts, and --gtest_random_seed the first seed. A seed fixes the
// work and the plans, but not how RocksDB's threads interleave.
#include <fmt/ranges.h>
#include <glog/logging.h>

#include <cstdlib>
#include <filesystem>

#include "storage/batch.h"
#include "storage/salvage.h"
#include "tests/power/disk_model.h"
#include "tests/power/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/wait.h"

namespace rr::testing {
namespace {

namespace fs = std::filesystem;

constexpr int kCutsPerStore = 10;

class PowerCutTest : public ::testing::Test {
 protected:
  // Failed writes are logged by the thousand.
  PowerCutTest() { FLAGS_minloglevel = google::GLOG_FATAL; }

  static DiskModel::Plan AnyPlan(std::mt19937_64& random) {
    // The shorter spans end within the making or the recovery of the store.
    const int span = std::to_array({30, 70, 400, 400})[random() % 4];
    return {.cut_at = 1 + static_cast<int>(random() % span),
            .count_log = random() % 2 == 0,
            .fail_one_in = random() % 4 == 0 ? 100 : 0};
  }

  // One store's life. Returns the faults after the first cut that leaves any.
  std::vector<std::string> Live(uint64_t seed, bool skip_log_syncs = false) {
    std::mt19937_64 random(seed);
    const TempDir dir;
    const fs::path root = fs::canonical(dir.path()) / "disk";
    fs::create_directory(root);
    Gateway gateway(seed);
    for (int cut = 0; cut < kCutsPerStore; ++cut) {
      DiskModel::Plan plan = AnyPlan(random);
      plan.skip_log_syncs = skip_log_syncs;
      {
        DiskModel disk(root, dir / "remains", plan, random());
        const absl::Status started = gateway.Run(root / "data", disk);
        if (!started.ok() && plan.fail_one_in == 0) return {started.ToString()};
        ++seen_["cuts on " + disk.victim()];
      }
      fs::remove_all(root);
      fs::rename(dir / "remains", root);
      std::vector<std::string> faults = gateway.Check(root / "data");
      for (const std::string& line : storage::ReportedDamage(root / "data")) faults.push_back(line);
      if (!faults.empty()) return faults;
    }
    for (const auto& [answer, count] : gateway.answers) seen_[answer] += count;
    return {};
  }

  const char* const runs_ = std::getenv("RR_SOAK_RUNS");
  const int seed_ = ::testing::UnitTest::GetInstance()->random_seed();
  std::map<std::string, int> seen_;
};

TEST_F(PowerCutTest, EveryPromiseHoldsAfterEveryCut) {
  const int cuts = runs_ != nullptr ? std::stoi(runs_) : 200;
  for (int seed = seed_; (seed - seed_) * kCutsPerStore < cuts; ++seed) {
    ASSERT_THAT(Live(seed), IsEmpty()) << "--gtest_random_seed=" << seed;
  }
  fmt::print("{}\n", seen_);
  if (cuts < 200) return;
  for (const char* event : {"committed", "OUTCOME_UNKNOWN", "acks to the broker", "cuts on .log",
                            "cuts on .sst", "cuts on MANIFEST", "cuts on directory"}) {
    EXPECT_GT(seen_[event], 0) << event;
  }
}

// Three commits, the second of them spoilt in the log.
void MakeDamagedStore(const fs::path& dir) {
  {
    storage::Store store = storage::Store::Open(dir).value();
    storage::Batch batch(store);
    storage::StateRecord record;
    record.set_version(1);
    for (const char* key : {"before", "spoilt", "after"}) {
      batch.Put(storage::StateKey({"app", key}), record);
      ASSERT_TRUE(batch.Write(storage::Durability::kSynced).ok());
    }
  }
  for (const fs::path& file : fs::directory_iterator(dir)) {
    if (file.extension() != ".log") continue;
    std::string log = ReadFile(file);
    log.at(log.find("spoilt")) ^= 1;
    WriteFile(file, log);
  }
}

TEST_F(PowerCutTest, ARepairSurvivesACutAtAnyStep) {
  const int stride = runs_ != nullptr ? 1 : 9;
  bool cut = true;
  for (int step = 1 + seed_ % stride; cut; step += stride) {
    const TempDir dir;
    const fs::path root = fs::canonical(dir.path()) / "disk";
    MakeDamagedStore(root / "data");
    {
      DiskModel disk(root, dir / "remains", {.cut_at = step}, step);
      ASSERT_TRUE(storage::Store::Open(root / "data").ok());
      cut = disk.is_cut();
      disk.Cut();
    }
    const auto store = storage::Store::Open(dir / "remains/data");
    ASSERT_TRUE(store.ok()) << store.status() << " after step " << step;
    storage::Reader reader(*store);
    for (const char* key : {"before", "after"}) {
      ASSERT_TRUE(reader.Get(storage::StateKey({"app", key}))) << step;
    }
    ASSERT_THAT(storage::ReportedDamage(store->dir()), Contains(HasSubstr(".log: "))) << step;
    ASSERT_FALSE(fs::is_empty(store->dir() / "damaged")) << step;
  }
}

// Resuming would flush some families past what the log can restore of the others.
TEST_F(PowerCutTest, AStoreThatMetAFullDiskStaysFailedUntilItIsOpenedAgain) {
  const TempDir dir;
  const fs::path root = fs::canonical(dir.path());
  for (uint64_t seed = 0;; ++seed) {
    storage::Store store = storage::Store::Open(root / "data").value();
    const auto write = [&] {
      storage::Batch batch(store);
      batch.Put(storage::LedgerKey(), storage::Ledger());
      return batch.Write(storage::Durability::kSynced);
    };
    const auto write_on_a_bad_disk = [&] {
      const DiskModel disk(root, dir / "remains", {.fail_one_in = 1}, seed);
      return write();
    };
    if (!absl::IsResourceExhausted(write_on_a_bad_disk())) continue;
    EXPECT_FALSE(WaitUntil([&] { return write().ok(); }, runs_ != nullptr ? 7s : 1s));
    return;
  }
}

TEST_F(PowerCutTest, SkippingTheSyncIsCaught) {
  EXPECT_THAT(
      Live(1, /*skip_log_syncs=*/true),
      Contains(::testing::ContainsRegex("acknowledged commit is lost|synced commits are bad")));
}

}  // namespace
}  // namespace rr::testing
