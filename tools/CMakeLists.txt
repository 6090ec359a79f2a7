rr_library(rr_dump
  PROTO dump/rows.proto
  SOURCES dump/find.cc dump/inbox_views.cc dump/printer.cc dump/views.cc
  PUBLIC rr_storage rr_tables)
rr_program(rr-dump SOURCES dump/main.cc LINK rr_dump rr_process)

rr_library(rr_ctl
  PROTO ctl/reports.proto
  SOURCES ctl/arguments.cc ctl/console.cc ctl/health.cc ctl/input.cc ctl/line_sender.cc
          ctl/monitor.cc ctl/receive.cc ctl/repairs.cc ctl/requests.cc ctl/send.cc
          ctl/status_screen.cc
  PUBLIC rr_client rr_process Threads::Threads)
rr_program(rr-ctl SOURCES ctl/main.cc LINK rr_ctl)

add_subdirectory(bench)

rr_program(rr-bank SOURCES examples/bank.cc LINK rr_client Threads::Threads)

add_custom_target(programs)
add_dependencies(programs rr-agent rr-bench rr-ctl rr-dump)

if(BUILD_TESTING)
  rr_program(rr-demo SOURCES demo/main.cc LINK rr_harness)
  add_dependencies(rr-demo rr-bank)
endif()
