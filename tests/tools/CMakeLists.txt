rr_program(tools-tests
  SOURCES operator_test.cc status_test.cc traffic_test.cc
  LINK rr_ctl rr_harness GTest::gmock_main)
add_test(NAME tools COMMAND tools-tests)
set_tests_properties(tools PROPERTIES TIMEOUT 900)
