# Installs the library, its headers, and what `find_package(frit)` reads.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(frit_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/frit)
install(TARGETS frit EXPORT frit COMPONENT cpp INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/frit TYPE INCLUDE COMPONENT cpp)
# Its users need no other package, so the list of targets is all the configuration that there is.
install(EXPORT frit NAMESPACE frit:: FILE fritConfig.cmake DESTINATION ${frit_package_dir}
  COMPONENT cpp)
write_basic_package_version_file(fritConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/fritConfigVersion.cmake DESTINATION ${frit_package_dir}
  COMPONENT cpp)
