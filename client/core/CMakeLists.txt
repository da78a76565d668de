sanfs_library(sanfs_core inode_table.cpp leases.cpp namespace.cpp open_file.cpp session.cpp
  write_behind.cpp
  USES sanfs_data)
