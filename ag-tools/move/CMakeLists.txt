sanfs_library(sanfs_move drain.cpp group.cpp rebuild.cpp scrub.cpp walk.cpp USES sanfs_core sanfs_srp)
