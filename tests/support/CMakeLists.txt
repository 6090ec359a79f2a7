# Real servers and processes, with no GoogleTest: the demo uses them too.
rr_library(rr_harness
  SOURCES agent_process.cc broker.cc fault_proxy.cc loopback.cc plain_amqp.cc process.cc temp_dir.cc
  PUBLIC rr_client rr_process Threads::Threads
  PRIVATE rabbitmq::rabbitmq)
set_source_files_properties(process.cc PROPERTIES COMPILE_DEFINITIONS
  "RR_BIN_DIR=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\";RR_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
add_dependencies(rr_harness programs)

add_library(rr_sync_faults MODULE sync_faults.cc)
target_compile_options(rr_sync_faults PRIVATE -fno-sanitize=all)
target_link_options(rr_sync_faults PRIVATE -fno-sanitize=all)
set_target_properties(rr_sync_faults PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

rr_library(rr_core_harness SOURCES core_harness.cc PUBLIC rr_core rr_harness)
