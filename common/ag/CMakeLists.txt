sanfs_library(sanfs_ag ag_views.cpp device_finder.cpp device_set.cpp geometry.cpp heartbeat.cpp
  parity.cpp parity_set.cpp presence.cpp pulses.cpp registration.cpp takeover.cpp USES sanfs_format)
