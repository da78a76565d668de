sanfs_library(sanfs_srp connector.cpp control.cpp initiator.cpp locate.cpp placement.cpp
  remote_disk.cpp session.cpp spread_route.cpp target_devices.cpp USES sanfs_protocol)
sanfs_messages(sanfs_srp target.proto)
