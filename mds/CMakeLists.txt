foreach(folder store space tree leases membership ops)
  add_subdirectory(${folder})
endforeach()

sanfs_library(sanfs_server connection.cpp server.cpp standby.cpp USES sanfs_ops)
sanfs_program(sanfs-mds main.cpp USES sanfs_server sanfs_service)
