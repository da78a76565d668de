sanfs_library(sanfs_membership clients.cpp evictor.cpp fencer.cpp outbox.cpp USES sanfs_leases)
