sanfs_library(sanfs_ag device_finder.cpp heartbeat.cpp linear_device.cpp presence.cpp
  registration.cpp takeover.cpp USES sanfs_format)
