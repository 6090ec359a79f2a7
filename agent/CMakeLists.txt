add_subdirectory(protocol)
add_subdirectory(client)
add_subdirectory(core)
add_subdirectory(link)
add_subdirectory(server)

rr_program(rr-agent SOURCES main.cc settings.cc LINK rr_link rr_server rr_process)
set_target_properties(rr-agent PROPERTIES STATIC_ROCKSDB ${RR_STATIC_ROCKSDB})
