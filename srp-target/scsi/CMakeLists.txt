sanfs_library(sanfs_scsi blocks.cpp commands.cpp identify.cpp reservations.cpp reserve.cpp unit.cpp
  USES sanfs_groups)
