# For the `asan` and `tsan` presets. A report from any program, even one that a test has started and
# never asks about, goes to a file, and the last test fails if there is one.
if(NOT RR_SANITIZED)
  return()
endif()

set(RR_REPORTS ${PROJECT_BINARY_DIR}/reports)
file(MAKE_DIRECTORY ${RR_REPORTS})
add_compile_definitions(RR_SANITIZED)
add_library(rr_sanitizer_options OBJECT tests/support/sanitizer_options.cc)
target_compile_definitions(rr_sanitizer_options PRIVATE RR_REPORTS="${RR_REPORTS}")

enable_testing()
add_test(NAME clear-reports COMMAND find ${RR_REPORTS} -type f -delete)
add_test(NAME no-reports COMMAND sh -c "! grep -r '' '${RR_REPORTS}'")
set_tests_properties(clear-reports PROPERTIES FIXTURES_SETUP reports)
set_tests_properties(no-reports PROPERTIES FIXTURES_CLEANUP reports)
