# All that is installed beside the programs.

install(PROGRAMS ../sanfs-local TYPE BIN)
install(DIRECTORY systemd/ DESTINATION lib/systemd/system)
install(FILES ../../README.md ../../CHANGELOG.md TYPE DOC)
install(DIRECTORY ../../docs TYPE DOC)
install(DIRECTORY monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/sanfs)

# install_link(TARGET FOLDER NAME)
function(install_link target folder name)
  set(link ${CMAKE_CURRENT_BINARY_DIR}/links/${folder}/${name})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/links/${folder})
  file(CREATE_LINK ${target} ${link} SYMBOLIC)
  install(FILES ${link} DESTINATION ${folder})
endfunction()

# Ordinary users run these too, but mount(8) and fsck(8) look among root's programs.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_BINDIR BASE_DIRECTORY ${CMAKE_INSTALL_SBINDIR}
  OUTPUT_VARIABLE programs)
install_link(${programs}/mount.sanfs ${CMAKE_INSTALL_SBINDIR} mount.sanfs)
install_link(${programs}/fsck.sanfs ${CMAKE_INSTALL_SBINDIR} fsck.sanfs)
install_link(../sanfs-clients.service lib/systemd/system/remote-fs.target.wants
  sanfs-clients.service)

configure_file(outside_prefix.cmake outside_prefix.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/outside_prefix.cmake)

# A program's page and its completion both come from its --help.
add_custom_target(sanfs_manual ALL)
function(document program summary)
  set(page ${CMAKE_CURRENT_BINARY_DIR}/${program}.8.gz)
  set(path ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${program})
  add_custom_command(OUTPUT ${page} VERBATIM
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual-page ${path} ${summary} ${PROJECT_VERSION} ${page}
    DEPENDS manual-page manual-page.awk ${path} $<TARGET_NAME_IF_EXISTS:${program}>)
  target_sources(sanfs_manual PRIVATE ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
  set(completions ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  if(program STREQUAL sanfs)
    install(FILES completion.bash DESTINATION ${completions} RENAME sanfs)
  else()
    install_link(sanfs ${completions} ${program})
  endif()
endfunction()

document(addag "add an allocation group to a sanfs filesystem")
document(fsck.sanfs "check and repair a sanfs filesystem")
document(mkmds "make a sanfs filesystem")
document(mount.sanfs "mount a sanfs filesystem")
document(sanfs "inspect and administer a sanfs filesystem")
document(sanfs-local "run a sanfs cluster on one host")
document(sanfs-mds "serve the metadata of a sanfs filesystem")
document(sanfs-target "share a host's disks over RDMA or TCP")

include(debian/package.cmake)
