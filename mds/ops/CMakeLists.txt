sanfs_library(sanfs_ops operation.cpp acquire.cpp add_ag.cpp commit.cpp create.cpp get_layout.cpp
  link.cpp lookup.cpp membership.cpp read_directory.cpp read_link.cpp remove.cpp rename.cpp
  reserve.cpp set_attributes.cpp status.cpp truncate.cpp
  USES sanfs_membership)
