# The package holds no absolute path: it finds its dependencies again wherever it is used.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cotan)

install(TARGETS cotan cotan_gradcheck EXPORT cotan)
install(DIRECTORY include/cotan TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT cotan NAMESPACE cotan:: FILE cotan-exports.cmake DESTINATION ${package_dir})
if(TARGET cotan_mpi)
  install(TARGETS cotan_mpi EXPORT cotan_mpi)
  install(EXPORT cotan_mpi NAMESPACE cotan:: FILE cotan-mpi-exports.cmake DESTINATION ${package_dir})
endif()
if(TARGET cotan_ipopt)
  install(TARGETS cotan_ipopt EXPORT cotan_ipopt)
  install(EXPORT cotan_ipopt NAMESPACE cotan:: FILE cotan-ipopt-exports.cmake DESTINATION ${package_dir})
  install(FILES cmake/cotan-ipopt.cmake DESTINATION ${package_dir})
endif()

# A program written against one release works with every later one.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/cotan-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES
  cmake/cotan-config.cmake
  cmake/cotan-dependencies.cmake
  cmake/cotan-export-c.cmake
  ${PROJECT_BINARY_DIR}/cotan-config-version.cmake
  DESTINATION ${package_dir})

# cotan_pkg_config(NAME LIBRARY DESCRIPTION REQUIRES OTHER_LIBS)
function(cotan_pkg_config name library description requires other_libs)
  set(folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH to_headers ${folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/cotan.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
if(BUILD_SHARED_LIBS)
  cotan_pkg_config(cotan cotan "${PROJECT_DESCRIPTION}" "" "")
else()
  cotan_pkg_config(cotan cotan "${PROJECT_DESCRIPTION}" "libhwy openblas libxxhash libzip mpfr" " -pthread -ldl")
endif()
cotan_pkg_config(cotan-gradcheck cotan_gradcheck "Gradient checks in 50 digits" cotan "")
if(TARGET cotan_mpi)
  cotan_pkg_config(cotan-mpi cotan_mpi "Differentiable MPI collectives; compile with mpicxx" cotan "")
endif()
if(TARGET cotan_ipopt)
  # To require ipopt.pc would pass on Ipopt's headers, and the MUMPS that cotan-ipopt.cmake avoids.
  set(ipopt_libs "")
  if(NOT BUILD_SHARED_LIBS)
    set(ipopt_libs " -lipopt")
  endif()
  cotan_pkg_config(cotan-ipopt cotan_ipopt "Optimisation under constraints, by Ipopt" cotan "${ipopt_libs}")
endif()
