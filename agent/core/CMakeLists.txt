# Apart from the rest, since rr-dump shows headers too.
rr_library(rr_tables SOURCES tables.cc PUBLIC rr_protocol rr_storage)

rr_library(rr_core
  SOURCES access.cc admission.cc commit.cc core.cc digest.cc idempotency.cc lineage.cc parts.cc
          repairs.cc retention.cc space.cc state.cc
          sending/catalogue.cc sending/declarations.cc sending/holds.cc sending/introductions.cc
          sending/lanes.cc sending/obstacles.cc sending/outbox.cc sending/relay.cc
          sending/relay_status.cc sending/relay_unsent.cc sending/topology.cc sending/window.cc
          receiving/deliveries.cc receiving/feed.cc receiving/identity.cc receiving/inbox.cc
          receiving/intake.cc receiving/json_pointer.cc receiving/leases.cc receiving/receivers.cc
          receiving/receiving.cc receiving/sequencer.cc receiving/strands.cc
          receiving/subscriptions.cc
  PUBLIC rr_protocol rr_storage
  PRIVATE rr_tables absl::flat_hash_map absl::hash absl::strings glog::glog OpenSSL::Crypto
          nlohmann_json::nlohmann_json)
