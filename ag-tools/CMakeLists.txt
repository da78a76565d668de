sanfs_library(sanfs_new_devices new_devices.cpp signatures.cpp USES sanfs_srp sanfs_store PkgConfig::blkid)
sanfs_program(mkmds mkmds.cpp USES sanfs_new_devices sanfs_net sanfs_tree)
sanfs_program(addag addag.cpp USES sanfs_mounts sanfs_new_devices sanfs_protocol sanfs_tree)

add_subdirectory(admin)
add_subdirectory(check)
add_subdirectory(move)
add_subdirectory(repair)
sanfs_program(fsck.sanfs fsck.cpp USES sanfs_repair)
