protobuf_generate_cpp(generated_sources generated_headers admin.proto parts.proto sanfs.proto)
sanfs_library(sanfs_protocol caller.cpp changes.cpp
  channel.cpp convert.cpp held_locks.cpp lease.cpp
  ${generated_sources}
  USES sanfs_ag sanfs_net protobuf::libprotobuf-lite)
target_include_directories(sanfs_protocol SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(${generated_sources} PROPERTIES COMPILE_OPTIONS -w)
add_custom_target(sanfs_generated DEPENDS ${generated_headers})
