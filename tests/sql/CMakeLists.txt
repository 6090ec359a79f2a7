# rr_suite puts the suite's name before each source, as if it were called from the directory above.
rr_suite(sql LINK absl::strings)
target_sources(sql-tests PRIVATE
  database.cc export_test.cc import_test.cc reload_test.cc sample_store.cc)
