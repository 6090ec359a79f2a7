find_package(GTest CONFIG REQUIRED)

# Test code is quicker to build than to optimise.
add_compile_options(-O0)
add_subdirectory(support)

# Tests that wait on deadlines run one at a time.
function(rr_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 RESOURCE_LOCK cpu FIXTURES_REQUIRED reports)
endfunction()

# One process for each suite, so that its tests can share a broker. Set GTEST_FILTER to run a few.
function(rr_suite name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/tests/${name}/)
  rr_program(${name}-tests SOURCES ${arg_SOURCES} LINK rr_core_harness GTest::gmock_main ${arg_LINK})
  rr_test(${name} ${name}-tests --gtest_random_seed=1)
endfunction()

rr_suite(unit
  SOURCES commit_model_test.cc commit_test.cc forks_test.cc gathering_test.cc inbox_test.cc
          keys_test.cc order_test.cc protocol_test.cc relay_test.cc retention_test.cc
          settings_test.cc space_test.cc store_test.cc
  LINK rr_link)
rr_suite(power SOURCES disk_model.cc power_cut_test.cc)
rr_suite(simulation SOURCES auditor.cc branch.cc model_broker.cc simulation_test.cc)
# The soak is bound by its speed.
target_compile_options(simulation-tests PRIVATE -O2)
target_compile_options(rr_core_harness PRIVATE -O2)
set_target_properties(simulation-tests power-tests PROPERTIES STATIC_ROCKSDB ${RR_STATIC_ROCKSDB})
# It cuts no power, so it has no use for a disk's slow syncs.
set_tests_properties(simulation PROPERTIES ENVIRONMENT TMPDIR=/dev/shm)
rr_suite(stores SOURCES stores_test.cc)
rr_suite(system SOURCES access_test.cc receiving_test.cc sending_test.cc socket_test.cc tools_test.cc)
add_dependencies(system-tests rr_sync_faults)

rr_suite(field SOURCES disk_test.cc link_test.cc refusal_test.cc tls_test.cc)
set_tests_properties(field PROPERTIES ENVIRONMENT GTEST_FILTER=-SlowLinkTest.*)
# It waits for minutes and uses no CPU, so it runs beside the others.
add_test(NAME slow-link COMMAND field-tests --gtest_filter=SlowLinkTest.*)
set_tests_properties(slow-link PROPERTIES TIMEOUT 900 COST 1000 FIXTURES_REQUIRED reports)

rr_suite(tools SOURCES operator_test.cc status_test.cc traffic_test.cc LINK rr_ctl)
if(RR_SQL_COMPAT)
  rr_suite(sql
    SOURCES database.cc export_test.cc import_test.cc reload_test.cc sample_store.cc
    LINK absl::strings)
endif()
add_subdirectory(clients)
add_subdirectory(fuzz)
rr_test(demo rr-demo)
