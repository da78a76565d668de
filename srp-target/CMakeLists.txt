add_subdirectory(volumes)
add_subdirectory(tiers)
add_subdirectory(groups)
add_subdirectory(scsi)

sanfs_library(sanfs_target control.cpp control_groups.cpp control_metrics.cpp control_tiers.cpp
  descriptors.cpp logins.cpp server.cpp srp_channel.cpp USES sanfs_metrics sanfs_scsi sanfs_srp)
sanfs_program(sanfs-target main.cpp USES sanfs_rocks sanfs_service sanfs_target)
