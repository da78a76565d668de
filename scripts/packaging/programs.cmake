include(GNUInstallDirs)

# Where an installation keeps the compiler's own libraries, if the system's are older.
set(SANFS_RUNTIME_FOLDER lib/sanfs)

function(sanfs_install_program name)
  cmake_path(RELATIVE_PATH SANFS_RUNTIME_FOLDER BASE_DIRECTORY ${CMAKE_INSTALL_BINDIR}
    OUTPUT_VARIABLE runtime)
  # From the start, since the room that CMake would leave for it reads as "the current folder".
  set_target_properties(${name} PROPERTIES INSTALL_RPATH $ORIGIN/${runtime}
    INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${name})
endfunction()
