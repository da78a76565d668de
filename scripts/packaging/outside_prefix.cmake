# An installation for the whole host also needs files where others look for them. Under any other
# prefix, nothing is written outside it.
if(CMAKE_INSTALL_PREFIX MATCHES "^/usr(/local)?/?$")
  foreach(file mds.conf target.conf)
    if(NOT EXISTS "$ENV{DESTDIR}/etc/sanfs/${file}")
      file(INSTALL "@CMAKE_CURRENT_SOURCE_DIR@/settings/${file}" DESTINATION /etc/sanfs)
    endif()
  endforeach()
endif()

# mount(8) does not look under /usr/local.
if(CMAKE_INSTALL_PREFIX MATCHES "^/usr/local/?$")
  file(MAKE_DIRECTORY "$ENV{DESTDIR}/sbin")
  file(CREATE_LINK /usr/local/@CMAKE_INSTALL_BINDIR@/mount.sanfs "$ENV{DESTDIR}/sbin/mount.sanfs"
    SYMBOLIC)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES /sbin/mount.sanfs)
endif()
