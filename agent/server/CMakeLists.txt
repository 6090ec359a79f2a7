rr_library(rr_server
  SOURCES peer.cc server.cc socket_file.cc
  PUBLIC rr_core
  PRIVATE rr_process asio absl::flat_hash_map)
