sanfs_library(sanfs_repair contents.cpp devices.cpp names.cpp repair.cpp trees.cpp
  USES sanfs_check sanfs_protocol)
