foreach(folder base io format ag net protocol)
  add_subdirectory(${folder})
endforeach()
