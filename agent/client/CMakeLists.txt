rr_library(rr_client
  SOURCES client.cc
  PUBLIC rr_protocol
  PRIVATE absl::cord)
