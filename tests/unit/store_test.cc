#include "storage/store.h"

#include <filesystem>
#include <map>
#include <random>
#include <set>

#include "storage/batch.h"
#include "storage/salvage.h"
#include "storage/store_clock.h"
#include "storage/verify.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace rr::testing {
namespace {

namespace fs = std::filesystem;
using storage::Batch;
using storage::Durability;
using storage::StateKey;
using storage::Store;
using namespace std::chrono_literals;

storage::StateRecord Value(const std::string& text) {
  storage::StateRecord record;
  record.set_version(1);
  record.set_value(text);
  return record;
}

int Keys(const Store& store) {
  storage::Reader reader(store);
  int keys = 0;
  for (auto cursor = reader.Scan(storage::StateRange()); cursor.Next();) ++keys;
  EXPECT_TRUE(reader.status().ok());
  return keys;
}

class StoreTest : public ::testing::Test {
 protected:
  // Leaves the first commits in a table and the later ones in the log.
  void MakeStore() {
    for (const std::string part : {"table", "log"}) {
      Store store = Store::Open(dir_.path()).value();
      Batch batch(store);
      for (int i = 0; i < 100; ++i) {
        batch.Put(StateKey({"app", part + std::to_string(i)}), Value(std::to_string(i * 7919)));
        ASSERT_TRUE(batch.Write(Durability::kSynced).ok());
      }
    }
  }

  std::map<fs::path, std::string> Contents() const {
    std::map<fs::path, std::string> files;
    for (const auto& entry : fs::directory_iterator(dir_.path())) files[entry] = ReadFile(entry);
    return files;
  }

  fs::path FileNamed(const std::string& part) const {
    for (const auto& [path, contents] : Contents()) {
      if (path.filename().string().find(part) != std::string::npos) return path;
    }
    return {};
  }

  // Of the oldest log, if its last batch is a seal.
  size_t LoggedBytes() const { return ReadFile(FileNamed(".log")).find_last_not_of('\0') + 1; }

  static void FlipByte(const fs::path& path, double where) {
    std::string contents = ReadFile(path);
    contents.at(static_cast<size_t>(static_cast<double>(contents.size()) * where)) ^= 1;
    WriteFile(path, contents);
  }

  void ExpectRefusedUntouched(const std::string& reason) {
    const auto before = Contents();
    EXPECT_THAT(Store::Open(dir_.path()), FailsWith(reason));
    EXPECT_TRUE(Contents() == before);
  }

  TempDir dir_;
};

TEST_F(StoreTest, RefusesANewerFormat) {
  MakeStore();
  WriteFile(dir_ / "FORMAT", "reliable-rabbit store 2\n");
  ExpectRefusedUntouched("format 2 is newer");
  EXPECT_THAT(Store::OpenSnapshot(dir_.path()), FailsWith("format 2 is newer"));
}

TEST_F(StoreTest, RefusesALockedStore) {
  const Store first = Store::Open(dir_.path()).value();
  ExpectRefusedUntouched("locked by another agent");
}

TEST_F(StoreTest, RefusesADirectoryOfOtherFiles) {
  WriteFile(dir_ / "notes.txt", "mine");
  ExpectRefusedUntouched("not a reliable-rabbit store");
}

TEST_F(StoreTest, RefusesAnotherProgramsRocksDb) {
  MakeStore();
  fs::remove(dir_ / "FORMAT");
  ExpectRefusedUntouched("not a reliable-rabbit store");
}

TEST_F(StoreTest, RefusesAStoreThatLostItsCatalogueInsteadOfStartingEmpty) {
  MakeStore();
  fs::remove(dir_ / "CURRENT");
  ExpectRefusedUntouched("CURRENT");
}

TEST_F(StoreTest, ReportsALostTableOrLogAndKeepsTheRest) {
  for (const char* lost : {".sst", ".log"}) {
    fs::remove_all(dir_.path());
    MakeStore();
    fs::remove(FileNamed(lost));
    EXPECT_EQ(Keys(Store::Open(dir_.path()).value()), 100);
    EXPECT_THAT(storage::ReportedDamage(dir_.path()), Contains(HasSubstr("it is missing")));
  }
}

TEST_F(StoreTest, ARepairLosesOnlyTheBadBlocksOfATable) {
  constexpr int kKeys = 5000;
  {
    Store store = Store::Open(dir_.path()).value();
    Batch batch(store);
    std::mt19937_64 random(::testing::UnitTest::GetInstance()->random_seed());
    for (int i = 0; i < kKeys; ++i) {
      const std::string key = std::string(200, 'k') + std::to_string(i);
      batch.Put(StateKey({"app", key}), Value(std::to_string(random())));
    }
    ASSERT_TRUE(batch.Write(Durability::kSynced).ok());
  }
  ASSERT_TRUE(Store::Open(dir_.path()).ok());
  for (const double where : {0.0, 0.3, 0.6}) FlipByte(FileNamed(".sst"), where);
  ASSERT_TRUE(
      storage::Repair(dir_.path(), storage::kDefaultMaxBytes, absl::DataLossError("")).ok());
  // A block of 4 KiB holds about 85.
  EXPECT_NEAR(Keys(Store::Open(dir_.path()).value()), kKeys - 3 * 85, 40);
}

TEST_F(StoreTest, RefusesADamagedManifest) {
  MakeStore();
  FlipByte(FileNamed("MANIFEST"), 0.01);
  ExpectRefusedUntouched("Corruption");
}

TEST_F(StoreTest, RefusesADamagedLogThatThereIsNoRoomToRebuild) {
  MakeStore();
  FlipByte(FileNamed(".log"), 0.505);
  const auto before = Contents();
  // Sparse, so the store looks larger than the disk.
  WriteFile(dir_ / "large", "");
  fs::resize_file(dir_ / "large", fs::space(dir_.path()).capacity);
  EXPECT_THAT(Store::Open(dir_.path()), FailsWith("cannot be rebuilt: that takes"));
  fs::remove(dir_ / "large");
  EXPECT_TRUE(Contents() == before);
}

TEST_F(StoreTest, OpensALogWhoseUnsyncedTailIsTornInAnyWay) {
  using Tear = void (*)(std::string& log, size_t synced);
  for (const Tear tear : std::initializer_list<Tear>{
           [](std::string& log, size_t synced) { log.resize(synced + 3); },
           [](std::string& log, size_t synced) { log.replace(synced, 9999, 9999, '\0'); },
           [](std::string& log, size_t synced) { log.replace(synced + 20, 9, 9, 'x'); },
           [](std::string& log, size_t synced) {
             log.replace(synced + 20, synced, log, 0, synced);
           },
       }) {
    fs::remove_all(dir_.path());
    size_t synced = 0;
    {
      Store store = Store::Open(dir_.path()).value();
      Batch batch(store);
      for (int i = 0; i < 100; ++i) {
        batch.Put(StateKey({"app", std::to_string(i)}), Value(std::string(1000, 'v')));
        ASSERT_TRUE(batch.Write(i < 2 ? Durability::kSynced : Durability::kBuffered).ok());
        if (i < 2) synced = LoggedBytes();
      }
    }
    std::string log = ReadFile(FileNamed(".log"));
    tear(log, synced);
    WriteFile(FileNamed(".log"), log);
    EXPECT_EQ(Keys(Store::OpenSnapshot(dir_.path()).value()), 2);
    EXPECT_EQ(Keys(Store::Open(dir_.path()).value()), 2);
    EXPECT_THAT(storage::ReportedDamage(dir_.path()), IsEmpty());
  }
}

TEST_F(StoreTest, SmallCommitsSeldomGrowTheLogAndAClosedLogIsTrimmed) {
  std::set<uintmax_t> sizes;
  {
    Store store = Store::Open(dir_.path()).value();
    Batch batch(store);
    for (int i = 0; i < 200; ++i) {
      batch.Put(StateKey({"app", std::to_string(i)}), Value(std::string(1000, 'v')));
      ASSERT_TRUE(batch.Write(Durability::kSynced).ok());
      sizes.insert(fs::file_size(FileNamed(".log")));
    }
    EXPECT_EQ(Keys(Store::OpenSnapshot(dir_.path()).value()), 200);
  }
  EXPECT_LE(sizes.size(), 4);
  EXPECT_NE(ReadFile(FileNamed(".log")).back(), '\0');
}

TEST_F(StoreTest, ZerosAfterAnOlderLogAreNoDamageUnlessTheyWereCommits) {
  uintmax_t size_after_ten = 0;
  {
    // The messages fill their write buffer and start a second log. The keys pin the first.
    Store store = Store::Open(dir_.path(), /*max_bytes=*/0).value();
    Batch batch(store);
    storage::OutboxRecord message;
    message.set_body(std::string(3000, 'b'));
    for (uint64_t serial = 1; serial <= 100; ++serial) {
      batch.Put(StateKey({"app", std::to_string(serial)}), Value("v"));
      batch.Append({0, serial}, message);
      ASSERT_TRUE(batch.Write(Durability::kSynced).ok());
      if (serial == 10) size_after_ten = LoggedBytes();
    }
  }
  const fs::path older = FileNamed(".log");
  const uintmax_t size = fs::file_size(older);
  fs::resize_file(older, size + 100'000);
  EXPECT_EQ(Keys(Store::OpenSnapshot(dir_.path()).value()), 100);

  // Part of its last commit, and then the whole of many.
  for (const uintmax_t kept : {size - 1000, size_after_ten}) {
    fs::resize_file(older, kept);
    fs::resize_file(older, size + 100'000);
    EXPECT_THAT(Store::OpenSnapshot(dir_.path()), FailsWith(".log")) << kept;
  }
}

TEST_F(StoreTest, NoByteOfASyncedCommitOrOfTheManifestChangesUnnoticed) {
  MakeStore();
  constexpr size_t kSealBytes = 22;
  for (const auto& [part, spared] :
       {std::pair(".log", kSealBytes), std::pair("MANIFEST", size_t{0})}) {
    const fs::path file = FileNamed(part);
    const std::string sound = ReadFile(file);
    for (size_t at = sound.size() - 130; at < sound.size() - spared; ++at) {
      std::string damaged = sound;
      damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 8);
      WriteFile(file, damaged);
      ASSERT_THAT(Store::OpenSnapshot(dir_.path()), FailsWith(file.filename().string())) << at;
    }
    WriteFile(file, sound);
  }
}

TEST_F(StoreTest, FinishesMakingAStoreAfterAPowerCut) {
  WriteFile(dir_ / "FORMAT.new", "");
  WriteFile(dir_ / "CURRENT", "torn");
  EXPECT_TRUE(Store::Open(dir_.path()).ok());
  EXPECT_TRUE(Store::Open(dir_.path()).ok());
}

TEST_F(StoreTest, MakesMissingDirectoriesAndKeepsItsOwnPrivate) {
  EXPECT_TRUE(Store::Open(dir_ / "a/b/").ok());
  EXPECT_EQ(fs::status(dir_ / "a/b").permissions(), fs::perms::owner_all);
  fs::create_directory(dir_ / "ready");
  EXPECT_TRUE(Store::Open(dir_ / "ready").ok());
  EXPECT_EQ(fs::status(dir_ / "ready").permissions(), fs::perms::owner_all);
}

TEST_F(StoreTest, ASnapshotChangesNothing) {
  MakeStore();
  const auto before = Contents();
  EXPECT_TRUE(
      storage::Reader(Store::OpenSnapshot(dir_.path()).value()).Get(StateKey({"app", "log5"})));
  EXPECT_TRUE(Contents() == before);
}

TEST_F(StoreTest, AFailedReadKeepsTheBatchFromBeingWritten) {
  MakeStore();
  FlipByte(FileNamed(".sst"), 0.1);
  Store store = Store::Open(dir_.path()).value();
  Batch batch(store);
  EXPECT_FALSE(batch.Get(StateKey({"app", "table5"})));
  batch.Put(StateKey({"app", "new"}), Value("x"));
  EXPECT_EQ(batch.Write(Durability::kSynced).code(), absl::StatusCode::kDataLoss);
  EXPECT_FALSE(storage::Reader(store).Get(StateKey({"app", "new"})));
}

TEST_F(StoreTest, VerifyNamesRecordsThatDisagree) {
  Store store = Store::Open(dir_.path()).value();
  Batch batch(store);
  storage::OutboxRecord message;
  message.set_id("stray-7");
  batch.Append({0, 7}, message);
  batch.Put(storage::HoldKey({storage::LineId{9}, 1}), storage::HoldRecord());
  ASSERT_TRUE(batch.Write(Durability::kBuffered).ok());
  std::vector<std::string> faults;
  storage::Verify(store, [&](const std::string& fault) { faults.push_back(fault); });
  EXPECT_THAT(faults, AllOf(Contains(HasSubstr("stray-7 lies past the end")),
                            Contains(HasSubstr("is in no line")),
                            Contains(HasSubstr("counts 0 outbox messages, but there are 1"))));
}

TEST_F(StoreTest, ABatchReadsLikeAMapWithItsOwnChangesApplied) {
  Store store = Store::Open(dir_.path()).value();
  Batch batch(store);
  std::map<std::string, std::string> model;
  std::mt19937 random(::testing::UnitTest::GetInstance()->random_seed());
  const auto any_key = [&](size_t longest) {
    std::string key(random() % (longest + 1), '\0');
    for (char& byte : key) byte = std::string_view("\0ab\xff", 4)[random() % 4];
    return key;
  };
  storage::IdempotencyRecord filler;
  filler.set_fingerprint(std::string(2000, 'f'));
  for (int step = 0; step < 3000; ++step) {
    const std::string key = any_key(3);
    if (random() % 3 == 0) {
      batch.Delete(StateKey({"app", key}));
      model.erase(key);
    } else {
      // Some are too large to be remembered, and the others soon push each other out.
      const std::string value = std::to_string(step).append(random() % 2500, '.');
      const bool is_new = model.insert_or_assign(key, value).second;
      is_new ? batch.Insert(StateKey({"app", key}), Value(value))
             : batch.Put(StateKey({"app", key}), Value(value));
      batch.Put(storage::IdempotencyKey({"app", std::to_string(step)}), filler);
      batch.Put(StateKey({"app2", key}), Value("a neighbour's"));
    }
    if (random() % 20 == 0) {
      ASSERT_TRUE(batch.Write(Durability::kBuffered).ok());
    }

    const std::string prefix = any_key(2);
    std::vector<std::pair<std::string, std::string>> found;
    std::vector<std::pair<std::string, std::string>> expected;
    for (auto cursor = batch.Scan(storage::StateRange({"app", prefix})); cursor.Next();) {
      found.emplace_back(storage::ParseStateKey(cursor.key()).name, cursor.record().value());
    }
    std::copy_if(model.begin(), model.end(), std::back_inserter(expected),
                 [&](const auto& entry) { return entry.first.starts_with(prefix); });
    ASSERT_EQ(found, expected);
    const auto record = batch.Get(StateKey({"app", prefix}));
    ASSERT_EQ(record.has_value(), model.contains(prefix));
    ASSERT_TRUE(!record || record->value() == model.at(prefix));
  }
}

Duration AgeAfter(const ClockReading& before, const std::string& boot, const ClockReading& after) {
  storage::ClockMark mark;
  const storage::StoreClock first(mark, "first", before);
  first.Mark(before, mark);
  return storage::StoreClock(mark, boot, after).At(after) - first.At(before);
}

TEST(StoreClockTest, IgnoresTheWallClockWithinABoot) {
  EXPECT_EQ(AgeAfter({10s, 0s, true}, "first", {15s, 500'000h, true}), 5s);
}

TEST(StoreClockTest, CountsTimePoweredOffOnlyBetweenSynchronisedClocks) {
  EXPECT_EQ(AgeAfter({10s, 100h, true}, "second", {7s, 103h, true}), 3h);
  EXPECT_EQ(AgeAfter({10s, 0h, false}, "second", {7s, 103h, true}), 7s);
  EXPECT_EQ(AgeAfter({10s, 100h, true}, "second", {7s, 103h, false}), 7s);
  EXPECT_EQ(AgeAfter({10s, 100h, true}, "second", {7s, 50h, true}), 7s);
}

}  // namespace
}  // namespace rr::testing
