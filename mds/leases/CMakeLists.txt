sanfs_library(sanfs_leases holders.cpp lease_table.cpp lock_table.cpp masters.cpp reaper.cpp
  recent_changes.cpp USES sanfs_protocol sanfs_tree absl::btree)
