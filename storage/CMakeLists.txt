rr_library(rr_records PROTO records.proto PUBLIC rr_base)

# Debian's shared RocksDB reaches its own functions and thread-local counters through the dynamic
# linker, which costs the agent a tenth of its speed. A program opts out with this property.
set(rocksdb $<IF:$<BOOL:$<TARGET_PROPERTY:STATIC_ROCKSDB>>,RocksDB::rocksdb,RocksDB::rocksdb-shared>)

rr_library(rr_storage
  SOURCES backup.cc batch.cc data_dir.cc disk.cc engine.cc inbox_keys.cc keys.cc log_file.cc
          log_writer.cc pinned_files.cc reader.cc rebuild.cc rebuild_inbox.cc rebuild_outbox.cc
          recovery.cc salvage.cc store.cc store_clock.cc verify.cc verify_inbox.cc verify_outbox.cc
          wreck.cc
  PUBLIC rr_records absl::btree absl::strings
  PRIVATE ${rocksdb} glog::glog absl::flat_hash_map)
