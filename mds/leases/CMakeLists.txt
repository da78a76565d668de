sanfs_library(sanfs_leases lease_table.cpp reaper.cpp USES sanfs_tree)
