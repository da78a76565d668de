sanfs_library(sanfs_fuse attribute_requests.cpp daemon.cpp data_requests.cpp file_requests.cpp
  handshake.cpp kernel_caches.cpp kernel_pages.cpp lock_requests.cpp metrics.cpp mount.cpp mount_options.cpp
  name_requests.cpp privileges.cpp request_pump.cpp waiters.cpp
  USES sanfs_core sanfs_metrics sanfs_srp PkgConfig::fuse3 Threads::Threads)
target_compile_definitions(sanfs_fuse PUBLIC FUSE_USE_VERSION=314)
sanfs_program(mount.sanfs main.cpp USES sanfs_fuse)
