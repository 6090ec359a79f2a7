rr_library(rr_server
  PROTO policy.proto
  SOURCES metrics.cc metrics_endpoint.cc peer.cc policy_file.cc server.cc socket_file.cc
  PUBLIC rr_core
  PRIVATE rr_process asio absl::flat_hash_map absl::strings PkgConfig::systemd)
