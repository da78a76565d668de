sanfs_library(sanfs_groups share.cpp USES sanfs_srp sanfs_tiers)
