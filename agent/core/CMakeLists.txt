# Apart from the rest, since rr-dump shows headers too.
rr_library(rr_tables SOURCES tables.cc PUBLIC rr_protocol rr_storage)

rr_library(rr_core
  SOURCES commit.cc core.cc declarations.cc digest.cc holds.cc idempotency.cc lanes.cc obstacles.cc
          outbox.cc relay.cc state.cc topology.cc window.cc
  PUBLIC rr_protocol rr_storage
  PRIVATE rr_tables absl::flat_hash_map absl::hash glog::glog OpenSSL::Crypto)
