rr_library(rr_sql
  SOURCES batch_output.cc consumed_ids.cc export.cc gateway.cc headers_json.cc import.cc
          inserts.cc rows.cc schema.cc tables.cc value.cc
  PUBLIC rr_storage rr_process
  PRIVATE absl::strings absl::time nlohmann_json::nlohmann_json)
rr_program(rr-sql SOURCES main.cc LINK rr_sql)
add_dependencies(programs rr-sql)
