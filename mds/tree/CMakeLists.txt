sanfs_library(sanfs_tree acl.cpp blobs.cpp directory_tree.cpp filesystem.cpp format.cpp inode.cpp
  layout.cpp ledger.cpp roster.cpp unfinished.cpp
  USES sanfs_space)
