#include "storage/store.h"

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "storage/data_dir.h"
#include "storage/engine.h"
#include "storage/pinned_files.h"

namespace rr::storage {
namespace {

namespace fs = std::filesystem;
using EngineOr = absl::StatusOr<std::unique_ptr<Engine>>;

EngineOr Create(const fs::path& dir, uint64_t max_bytes) {
  RR_RETURN_IF_ERROR(BeginStore(dir));
  // Whatever an earlier try left behind holds no commit.
  RR_RETURN_IF_ERROR(ToStatus(rocksdb::DestroyDB(dir, rocksdb::Options())));
  EngineOr engine = Engine::Open(dir, Engine::Mode::kCreate, max_bytes);
  if (engine.ok()) RR_RETURN_IF_ERROR(FinishStore(dir));
  return engine;
}

EngineOr OpenExisting(const fs::path& dir, uint64_t max_bytes) {
  RR_RETURN_IF_ERROR(CheckFormat(dir));
  return Engine::Open(dir, Engine::Mode::kWrite, max_bytes);
}

EngineOr OpenForWriting(const fs::path& dir, uint64_t max_bytes) {
  absl::StatusOr<Descriptor> lock = LockDirectory(dir);
  RR_RETURN_IF_ERROR(lock.status());
  const absl::StatusOr<bool> is_new = AwaitsStore(dir);
  RR_RETURN_IF_ERROR(is_new.status());
  EngineOr engine = *is_new ? Create(dir, max_bytes) : OpenExisting(dir, max_bytes);
  if (engine.ok()) (*engine)->lock = *std::move(lock);
  return engine;
}

EngineOr OpenForReading(const fs::path& dir) {
  RR_RETURN_IF_ERROR(CheckFormat(dir));
  const auto pinned = PinnedFiles::Pin(dir);
  RR_RETURN_IF_ERROR(pinned.status());
  const std::string links = (*pinned)->path();
  EngineOr engine = Engine::Open(links, Engine::Mode::kRead, kDefaultMaxBytes);
  if (engine.ok()) return engine;
  return absl::Status(engine.status().code(),
                      absl::StrReplaceAll(engine.status().message(), {{links, dir.string()}}));
}

absl::Status Refusal(const fs::path& dir, const absl::Status& cause) {
  return Explain(fmt::format("cannot open the store in {}", dir.string()), cause);
}

}  // namespace

absl::StatusOr<Store> Store::Open(const fs::path& dir, uint64_t max_bytes) {
  EngineOr engine = OpenForWriting(dir, max_bytes);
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
