rr_library(rr_protocol
  PROTO api.proto
  SOURCES framing.cc json_reader.cc json_writer.cc wire_check.cc
  PUBLIC rr_base
  PRIVATE absl::strings $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
