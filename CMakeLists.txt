cmake_minimum_required(VERSION 4.4)
project(sanfs VERSION 0.1.0 LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "sanfs needs GCC 16 or later, and this is ${CMAKE_CXX_COMPILER_VERSION}")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Our presets compile several files as one, in half the time. So no two in a folder share a name.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(absl REQUIRED)
find_package(Boost CONFIG REQUIRED COMPONENTS context)
find_package(fmt REQUIRED)
find_package(gflags REQUIRED)
find_package(mimalloc REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
foreach(package blkid fuse3 libibverbs libisal librdmacm libsodium libsystemd liburing
    prometheus-cpp-pull rocksdb)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()

# Debian's Abseil includes a header that answers with a #warning.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-cpp)
include_directories(${PROJECT_SOURCE_DIR})

# Most of a file's build time would go to these.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(sanfs_precompiled OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(sanfs_precompiled PUBLIC fmt::fmt)
target_precompile_headers(sanfs_precompiled PRIVATE
  <algorithm> <chrono> <deque> <expected> <filesystem> <functional> <list> <map> <memory> <mutex>
  <ranges> <set> <thread> <unordered_map> <variant>
  <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
  <absl/container/inlined_vector.h>
  <boost/endian/conversion.hpp> <boost/integer.hpp> <fmt/format.h>
  ${PROJECT_BINARY_DIR}/common/protocol/admin.pb.h ${PROJECT_BINARY_DIR}/common/protocol/sanfs.pb.h)
add_dependencies(sanfs_precompiled sanfs_protocol_generated)

# sanfs_library(NAME SOURCE... USES LIBRARY...): one folder, one library.
function(sanfs_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${arg_USES})
  target_precompile_headers(${name} REUSE_FROM sanfs_precompiled)
endfunction()

# sanfs_messages(LIBRARY PROTO...): adds the code of these messages to it.
add_custom_target(sanfs_generated)
function(sanfs_messages library)
  protobuf_generate_cpp(sources headers ${ARGN})
  target_sources(${library} PRIVATE ${sources})
  target_link_libraries(${library} PUBLIC protobuf::libprotobuf-lite)
  target_include_directories(${library} SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -w SKIP_UNITY_BUILD_INCLUSION ON)
  add_custom_target(${library}_generated DEPENDS ${headers})
  add_dependencies(sanfs_generated ${library}_generated)
endfunction()

include(scripts/packaging/programs.cmake)

# sanfs_program(NAME SOURCE... USES LIBRARY...): a command that users run.
function(sanfs_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE mimalloc sanfs_real_world ${arg_USES})
  target_precompile_headers(${name} REUSE_FROM sanfs_precompiled)
  sanfs_install_program(${name})
endfunction()

add_subdirectory(common)
add_subdirectory(mds)
add_subdirectory(client)
add_subdirectory(srp-target)
add_subdirectory(ag-tools)

configure_file(scripts/sanfs-local bin/sanfs-local COPYONLY)
add_subdirectory(scripts/packaging)

foreach(name blocks load slow_target)
  add_executable(sanfs_${name} EXCLUDE_FROM_ALL tests/bench/${name}.cpp)
  target_link_libraries(sanfs_${name} PRIVATE mimalloc sanfs_core sanfs_real_world sanfs_rocks
    sanfs_target)
  target_precompile_headers(sanfs_${name} REUSE_FROM sanfs_precompiled)
endforeach()

# Built only when they are asked for by name.
find_package(GTest QUIET)
if(GTest_FOUND)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
