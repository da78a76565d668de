sanfs_library(sanfs_io buffer.cpp claims.cpp epoll_back_end.cpp file_device.cpp host_devices.cpp
  kernel_reservations.cpp loop.cpp ring_back_end.cpp shell.cpp side_thread.cpp signals.cpp sync.cpp
  host_loop.cpp watcher.cpp
  USES sanfs_base absl::flat_hash_map Boost::context PkgConfig::liburing Threads::Threads)

# The frames at the bottom of a fiber outlive the store in which ASan would keep their locals.
set_source_files_properties(loop.cpp PROPERTIES COMPILE_OPTIONS
  "$<$<CONFIG:Sanitize>:--param=asan-use-after-return=0>;$<$<CONFIG:Fuzz>:-fsanitize-address-use-after-return=never>")
