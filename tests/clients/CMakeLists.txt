rr_program(rr-meter SOURCES ${PROJECT_SOURCE_DIR}/tools/examples/meter.cc LINK rr_client)

rr_program(clients-tests
  SOURCES examples_test.cc packaging_test.cc python_test.cc
  LINK rr_harness GTest::gmock_main)
add_dependencies(clients-tests rr-meter rr_sync_faults)
target_compile_definitions(clients-tests PRIVATE
  RR_BUILD_DIR="${PROJECT_BINARY_DIR}" RR_VERSION="${PROJECT_VERSION}")

foreach(suite Examples Packaging Python)
  string(TOLOWER ${suite} name)
  rr_test(${name} clients-tests --gtest_filter=*${suite}*.*)
endforeach()
# An outside project has to be built as the library was.
set_tests_properties(packaging PROPERTIES ENVIRONMENT "CXXFLAGS=${CMAKE_CXX_FLAGS}")
