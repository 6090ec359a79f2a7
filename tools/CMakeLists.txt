rr_library(rr_dump
  PROTO dump/rows.proto
  SOURCES dump/inbox_views.cc dump/printer.cc dump/views.cc
  PUBLIC rr_storage rr_tables)
rr_program(rr-dump SOURCES dump/main.cc LINK rr_dump rr_process)

rr_program(rr-ctl SOURCES ctl/main.cc ctl/status_screen.cc LINK rr_client rr_process)

rr_program(rr-bench SOURCES bench/commit_bench.cc bench/main.cc LINK rr_client rr_process)

rr_program(rr-bank SOURCES examples/bank.cc LINK rr_client Threads::Threads)

add_custom_target(programs)
add_dependencies(programs rr-agent rr-bench rr-ctl rr-dump)

if(BUILD_TESTING)
  rr_program(rr-demo SOURCES demo/main.cc LINK rr_harness)
  add_dependencies(rr-demo rr-bank)
endif()
