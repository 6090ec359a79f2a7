set(RR_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${RR_GENERATED_DIR})

# A static library whose headers are included by their path from the project's root.
function(rr_library name)
  cmake_parse_arguments(arg "" "PROTO" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  if(arg_PROTO)
    set(proto ${CMAKE_CURRENT_SOURCE_DIR}/${arg_PROTO})
    file(RELATIVE_PATH stem ${PROJECT_SOURCE_DIR} ${proto})
    string(REGEX REPLACE "\\.proto$" "" stem ${RR_GENERATED_DIR}/${stem})
    add_custom_command(
      OUTPUT ${stem}.pb.cc ${stem}.pb.h
      COMMAND protobuf::protoc --cpp_out=${RR_GENERATED_DIR} -I${PROJECT_SOURCE_DIR} ${proto}
      DEPENDS ${proto})
    target_sources(${name} PRIVATE ${stem}.pb.cc)
    target_include_directories(${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${RR_GENERATED_DIR}>)
    target_link_libraries(${name} PUBLIC protobuf::libprotobuf)
  endif()
endfunction()

function(rr_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LINK} $<TARGET_NAME_IF_EXISTS:rr_sanitizer_options>)
endfunction()
