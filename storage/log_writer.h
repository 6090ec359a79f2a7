// Writes RocksDB's logs so that a commit waits for the disk as little as it can. Private to
// storage/.
//
// A sync that grows a file must also write the file's size, and on most file systems commit their
// journal. So a small batch lands on zeros that were written ahead of it. A large one is synced by
// another thread, while RocksDB is still putting it into the write buffers.
#pragma once

#include <rocksdb/file_system.h>
#include <rocksdb/threadpool.h>

#include <atomic>
#include <memory>

namespace rr::storage {

class LogFiles final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;
  ~LogFiles() override;

  const char* Name() const override { return "LogFiles"; }

  // Says whether the writes from now on are about to be synced. It changes their speed alone.
  void ExpectSync(bool expected) { sync_expected_ = expected; }

  rocksdb::IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* file,
                                    rocksdb::IODebugContext* debug) override;

 private:
  class Writer;

  std::atomic<bool> sync_expected_ = false;
  // Started when it is first needed.
  std::unique_ptr<rocksdb::ThreadPool> syncer_;
};

}  // namespace rr::storage
