# `cmake --install`: the command, the library and its headers, and two ways to find them.

include(CMakePackageConfigHelpers)

# Before 1.0 each minor version may change the ABI.
set_target_properties(
  standfast PROPERTIES VERSION ${PROJECT_VERSION}
                       SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

install(TARGETS standfast_command)
install(TARGETS standfast EXPORT standfast)
install(DIRECTORY include/standfast TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/standfast)
install(EXPORT standfast NAMESPACE standfast:: FILE standfast-config.cmake
        DESTINATION ${package_folder})
write_basic_package_version_file(standfast-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/standfast-config-version.cmake DESTINATION ${package_folder})

# The prefix is not known until `--prefix` gives it, so the file's paths are relative to itself.
file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/standfast.pc.in standfast.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/standfast.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
