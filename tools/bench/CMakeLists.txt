rr_library(rr_bench SOURCES agent_runs.cc load.cc PUBLIC rr_client rr_process Threads::Threads)
rr_program(rr-bench SOURCES main.cc LINK rr_bench)

# The peers' client libraries are no dependency of the product.
option(RR_BENCH_PEERS "Offer the target rr-compare" OFF)
if(RR_BENCH_PEERS AND BUILD_TESTING)
  rr_program(rr-compare
    SOURCES peers/chart.cc peers/commits.cc peers/direct.cc peers/footprint.cc peers/interfaces.cc
            peers/main.cc peers/stores.cc peers/through_broker.cc
    LINK rr_bench rr_harness absl::strings rabbitmq::rabbitmq hiredis mariadb sqlite3)
  add_dependencies(rr-compare rr_sync_faults)
  set_target_properties(rr-compare PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
