foreach(folder base io format ag net metrics protocol srp)
  add_subdirectory(${folder})
endforeach()

sanfs_library(sanfs_real_world real_world.cpp USES sanfs_srp)
