sanfs_library(sanfs_core access_times.cpp inode_table.cpp leases.cpp locks.cpp namespace.cpp
  open_file.cpp properties.cpp recent_uses.cpp session.cpp write_behind.cpp
  USES sanfs_data absl::strings)
