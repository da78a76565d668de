include(GNUInstallDirs)

# A compiler that is newer than the system brings its own libraries, which the loader may not know
# and other hosts lack. They are not linked in, since the system's C++ libraries would then load a
# second copy. So they lie in this folder, in the build as in an installation.
set(SANFS_RUNTIME_FOLDER lib/sanfs)
foreach(library libstdc++.so.6 libgcc_s.so.1)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${library}
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(REAL_PATH ${path} path)
  if(NOT path MATCHES "^(/usr)?/lib" AND EXISTS ${path})
    set(copy ${PROJECT_BINARY_DIR}/${SANFS_RUNTIME_FOLDER}/${library})
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${SANFS_RUNTIME_FOLDER})
    # By a rename, since programs of this build may be running.
    execute_process(COMMAND ${CMAKE_STRIP} --strip-unneeded ${path} -o ${copy}.new
      COMMAND_ERROR_IS_FATAL ANY)
    file(RENAME ${copy}.new ${copy})
    install(FILES ${copy} DESTINATION ${SANFS_RUNTIME_FOLDER})
    install(FILES scripts/packaging/runtime-notice DESTINATION ${SANFS_RUNTIME_FOLDER} RENAME NOTICE)
  endif()
endforeach()

# The tests use them where they are, with the sanitizers' own.
set(CMAKE_BUILD_RPATH ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
list(FILTER CMAKE_BUILD_RPATH EXCLUDE REGEX "^(/usr)?/lib")

function(sanfs_install_program name)
  cmake_path(RELATIVE_PATH SANFS_RUNTIME_FOLDER BASE_DIRECTORY ${CMAKE_INSTALL_BINDIR}
    OUTPUT_VARIABLE runtime)
  # From the start, since the room that CMake would leave for it reads as "the current folder".
  set_target_properties(${name} PROPERTIES INSTALL_RPATH $ORIGIN/${runtime}
    INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${name})
endfunction()
