rr_library(rr_bench SOURCES agent_runs.cc load.cc PUBLIC rr_client rr_process Threads::Threads)
rr_program(rr-bench SOURCES main.cc LINK rr_bench)

# The peers' client libraries are no dependency of the product.
option(RR_BENCH_PEERS "Offer the target rr-compare" OFF)
if(RR_BENCH_PEERS AND BUILD_TESTING)
  rr_program(rr-compare
    SOURCES peers/direct.cc peers/main.cc peers/stores.cc
    LINK rr_bench rr_harness rabbitmq::rabbitmq hiredis mariadb sqlite3)
  set_target_properties(rr-compare PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
