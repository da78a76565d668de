sanfs_library(sanfs_check check.cpp inode_check.cpp space_check.cpp USES sanfs_tree)
