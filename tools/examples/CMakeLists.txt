# A project of its own, which builds against the installed client.
cmake_minimum_required(VERSION 3.25)
project(meter LANGUAGES CXX)

find_package(reliable-rabbit 0.1 REQUIRED)

add_executable(meter meter.cc)
target_link_libraries(meter PRIVATE reliable-rabbit::client)
