rr_library(rr_client
  SOURCES client.cc consume.cc errors.cc pipeline.cc
  PUBLIC rr_protocol
  PRIVATE absl::cord)
target_compile_features(rr_client INTERFACE cxx_std_20)
