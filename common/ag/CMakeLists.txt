sanfs_library(sanfs_ag device_finder.cpp linear_device.cpp presence.cpp registration.cpp
  USES sanfs_format)
