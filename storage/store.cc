#include "storage/store.h"

#include "base/status.h"
#include "storage/data_dir.h"
#include "storage/engine.h"
#include "storage/pinned_files.h"
#include "storage/salvage.h"

namespace rr::storage {
namespace {

namespace fs = std::filesystem;
using EngineOr = absl::StatusOr<std::unique_ptr<Engine>>;

EngineOr Create(const fs::path& dir, uint64_t max_bytes) {
  RR_RETURN_IF_ERROR(BeginStore(dir));
  EngineOr engine = Engine::Open(dir, Engine::Mode::kCreate, max_bytes);
  if (engine.ok()) RR_RETURN_IF_ERROR(FinishStore(dir));
  return engine;
}

EngineOr OpenWhole(const fs::path& dir, Engine::Mode mode, uint64_t max_bytes) {
  // RocksDB would not miss it.
  if (!HasLog(dir)) return absl::DataLossError("its log is missing");
  return Engine::Open(dir, mode, max_bytes);
}

EngineOr OpenExisting(const fs::path& dir, uint64_t max_bytes) {
  RR_RETURN_IF_ERROR(CheckFormat(dir));
  return OpenWhole(dir, Engine::Mode::kWrite, max_bytes);
}

EngineOr OpenForWriting(const fs::path& dir, uint64_t max_bytes) {
  absl::StatusOr<Descriptor> lock = LockDirectory(dir);
  RR_RETURN_IF_ERROR(lock.status());
  RR_RETURN_IF_ERROR(SettleStagedStore(dir));
  const absl::StatusOr<bool> is_new = AwaitsStore(dir);
  RR_RETURN_IF_ERROR(is_new.status());
  EngineOr engine = *is_new ? Create(dir, max_bytes) : OpenExisting(dir, max_bytes);
  if (engine.ok()) (*engine)->lock = *std::move(lock);
  return engine;
}

EngineOr OpenForReading(const fs::path& dir) {
  const auto pinned = PinnedFiles::Pin(dir);
  RR_RETURN_IF_ERROR(pinned.status());
  EngineOr engine = OpenWhole((*pinned)->path(), Engine::Mode::kRead, kDefaultMaxBytes);
  return engine.ok() ? std::move(engine) : (*pinned)->Renamed(engine.status());
}

absl::Status Refusal(const fs::path& dir, const absl::Status& cause) {
  return Explain(fmt::format("cannot open the store in {}", dir.string()), cause);
}

}  // namespace

absl::StatusOr<Store> Store::Open(const fs::path& dir, uint64_t max_bytes) {
  EngineOr engine = OpenForWriting(dir, max_bytes);
  if (absl::IsDataLoss(engine.status())) {
    const absl::Status repaired = Repair(dir, max_bytes, engine.status());
    engine = repaired.ok() ? OpenForWriting(dir, max_bytes) : repaired;
  }
  if (!engine.ok()) return Refusal(dir, engine.status());
  return Store(*std::move(engine));
}

absl::StatusOr<Store> Store::OpenSnapshot(const fs::path& dir) {
  EngineOr engine = OpenForReading(dir);
  if (!engine.ok()) return Refusal(dir, engine.status());
  return Store(*std::move(engine));
}

Store::Store(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {}
Store::Store(Store&&) noexcept = default;
Store& Store::operator=(Store&&) noexcept = default;
Store::~Store() = default;

const fs::path& Store::dir() const { return engine_->dir; }

}  // namespace rr::storage
