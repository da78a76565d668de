foreach(folder data core fuse)
  add_subdirectory(${folder})
endforeach()
