sanfs_library(sanfs_srp connector.cpp control.cpp initiator.cpp remote_disk.cpp session.cpp
  target_devices.cpp USES sanfs_protocol)
sanfs_messages(sanfs_srp target.proto)
