foreach(folder pool data core fuse)
  add_subdirectory(${folder})
endforeach()
