# Defines reliable-rabbit::client.
include(CMakeFindDependencyMacro)
find_dependency(Protobuf)
find_dependency(absl CONFIG)
find_dependency(fmt CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/reliable-rabbit-targets.cmake)
