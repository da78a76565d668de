sanfs_library(sanfs_move drain.cpp rebuild.cpp scrub.cpp walk.cpp USES sanfs_core)
