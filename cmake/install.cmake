# What `cmake --install` and `cpack` deliver. Include it after every target is defined.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(packaging ${PROJECT_SOURCE_DIR}/tools/packaging)

# Programs, the API's definition and the manual.
install(TARGETS rr-agent rr-bench rr-ctl rr-dump COMPONENT programs)
if(TARGET rr-sql)
  install(TARGETS rr-sql COMPONENT programs)
endif()
install(FILES agent/protocol/api.proto
  DESTINATION ${CMAKE_INSTALL_DATADIR}/${PROJECT_NAME} COMPONENT programs)
install(FILES README.md TYPE DOC COMPONENT programs)
install(DIRECTORY docs TYPE DOC COMPONENT programs)
install(DIRECTORY tools/examples USE_SOURCE_PERMISSIONS
  DESTINATION ${CMAKE_INSTALL_DOCDIR}/tools COMPONENT programs)

# The C++ client. Its headers keep their paths, under a directory of their own.
set(include_dir ${CMAKE_INSTALL_INCLUDEDIR}/${PROJECT_NAME})
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/${PROJECT_NAME})
foreach(part base protocol client)
  set_target_properties(rr_${part} PROPERTIES EXPORT_NAME ${part})
endforeach()
install(TARGETS rr_base rr_protocol rr_client EXPORT targets
  ARCHIVE COMPONENT client
  INCLUDES DESTINATION ${include_dir})
foreach(header
    agent/client/client.h agent/client/errors.h agent/client/pipeline.h agent/client/transaction.h
    agent/protocol/errors.h agent/protocol/framing.h agent/protocol/limits.h
    agent/protocol/payload.h base/descriptor.h base/text.h base/units.h)
  cmake_path(GET header PARENT_PATH directory)
  install(FILES ${header} DESTINATION ${include_dir}/${directory} COMPONENT client)
endforeach()
install(FILES ${RR_GENERATED_DIR}/agent/protocol/api.pb.h
  DESTINATION ${include_dir}/agent/protocol COMPONENT client)
install(EXPORT targets NAMESPACE ${PROJECT_NAME}:: FILE ${PROJECT_NAME}-targets.cmake
  DESTINATION ${config_dir} COMPONENT client)
set(version_file ${PROJECT_BINARY_DIR}/${PROJECT_NAME}-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMinorVersion)
install(FILES ${packaging}/${PROJECT_NAME}-config.cmake ${version_file}
  DESTINATION ${config_dir} COMPONENT client)

# The service is for the package alone: it needs the user and groups that the package makes.
install(FILES ${packaging}/${PROJECT_NAME}.service
  DESTINATION lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ${packaging}/agent.conf PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ
  DESTINATION /etc/${PROJECT_NAME} COMPONENT service EXCLUDE_FROM_ALL)

# Two packages, so that a gateway needs no compiler's libraries.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT ${PROJECT_NAME})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "store-and-forward agent from edge gateways to RabbitMQ")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_COMPONENTS_ALL programs service client)
set(CPACK_COMPONENT_PROGRAMS_GROUP agent)
set(CPACK_COMPONENT_SERVICE_GROUP agent)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_AGENT_PACKAGE_NAME ${PROJECT_NAME})
set(CPACK_DEBIAN_AGENT_PACKAGE_SECTION net)
set(CPACK_DEBIAN_AGENT_DESCRIPTION
  "Local applications commit state and messages to it in one transaction. It
relays the messages to RabbitMQ through outages, crashes and power cuts.")
set(CPACK_DEBIAN_AGENT_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_AGENT_PACKAGE_DEPENDS "adduser, init-system-helpers")
set(CPACK_DEBIAN_AGENT_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_AGENT_PACKAGE_CONTROL_EXTRA
  ${packaging}/conffiles ${packaging}/postinst ${packaging}/postrm ${packaging}/prerm)

set(CPACK_DEBIAN_CLIENT_PACKAGE_NAME ${PROJECT_NAME}-dev)
set(CPACK_DEBIAN_CLIENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_CLIENT_DESCRIPTION "The C++ client: headers, static libraries and a CMake package.")
set(CPACK_DEBIAN_CLIENT_PACKAGE_DEPENDS "libabsl-dev, libfmt-dev, libprotobuf-dev")
set(CPACK_DEBIAN_CLIENT_PACKAGE_SUGGESTS ${PROJECT_NAME})
include(CPack)
