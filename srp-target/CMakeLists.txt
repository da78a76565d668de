add_subdirectory(volumes)
add_subdirectory(scsi)

sanfs_library(sanfs_target control.cpp descriptors.cpp logins.cpp server.cpp srp_channel.cpp
  USES sanfs_scsi sanfs_srp)
sanfs_program(sanfs-target main.cpp USES sanfs_rocks sanfs_target)
