rr_library(rr_storage
  PROTO records.proto
  SOURCES backup.cc batch.cc data_dir.cc disk.cc engine.cc inbox_keys.cc keys.cc log_file.cc
          pinned_files.cc reader.cc rebuild.cc rebuild_inbox.cc rebuild_outbox.cc recovery.cc
          salvage.cc store.cc store_clock.cc verify.cc verify_inbox.cc verify_outbox.cc wreck.cc
  PUBLIC rr_base absl::btree
  PRIVATE RocksDB::rocksdb-shared glog::glog absl::strings)
