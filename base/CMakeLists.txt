rr_library(rr_base
  SOURCES text.cc units.cc
  PUBLIC absl::status absl::statusor fmt::fmt
  PRIVATE protobuf::libprotobuf)

# Apart from rr_base, so that the client library brings no flags or logging into an application.
rr_library(rr_process
  SOURCES program.cc system.cc
  PUBLIC rr_base gflags glog::glog
  PRIVATE absl::strings)
target_compile_definitions(rr_process PRIVATE RR_VERSION="${PROJECT_VERSION}")
