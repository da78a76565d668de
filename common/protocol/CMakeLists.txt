sanfs_library(sanfs_protocol caller.cpp changes.cpp channel.cpp convert.cpp held_locks.cpp lease.cpp
  master.cpp USES sanfs_ag sanfs_net)
sanfs_messages(sanfs_protocol admin.proto parts.proto pool.proto sanfs.proto)
