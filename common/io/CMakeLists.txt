sanfs_library(sanfs_io buffer.cpp file_device.cpp host_devices.cpp kernel_reservations.cpp loop.cpp
  shell.cpp side_thread.cpp signals.cpp sync.cpp uring_loop.cpp
  USES sanfs_base Boost::context PkgConfig::liburing Threads::Threads)
