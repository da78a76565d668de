sanfs_library(sanfs_membership clients.cpp USES sanfs_leases)
