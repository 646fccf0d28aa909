# The package holds no absolute path: it finds its dependencies again wherever it is used.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cotan)

set_target_properties(cotan PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
install(TARGETS cotan cotan_gradcheck EXPORT cotan)
install(DIRECTORY include/cotan TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT cotan NAMESPACE cotan:: FILE cotan-exports.cmake DESTINATION ${package_dir})
if(TARGET cotan_mpi)
  install(TARGETS cotan_mpi EXPORT cotan_mpi)
  install(EXPORT cotan_mpi NAMESPACE cotan:: FILE cotan-mpi-exports.cmake DESTINATION ${package_dir})
endif()

write_basic_package_version_file(${PROJECT_BINARY_DIR}/cotan-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES
  cmake/cotan-config.cmake
  cmake/cotan-dependencies.cmake
  ${PROJECT_BINARY_DIR}/cotan-config-version.cmake
  DESTINATION ${package_dir})
