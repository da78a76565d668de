sanfs_library(sanfs_core access_times.cpp change_log.cpp delegation.cpp inode_table.cpp leases.cpp
  listings.cpp locks.cpp membership.cpp
  namespace.cpp open_file.cpp properties.cpp recent_uses.cpp sequels.cpp session.cpp
  write_behind.cpp
  USES sanfs_data absl::flat_hash_set absl::strings)
