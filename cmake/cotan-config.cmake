# Read by find_package(cotan). Defines cotan::cotan, cotan::gradcheck, and cotan::mpi and cotan::ipopt
# if they were built and their libraries are found. COMPONENTS mpi ipopt insists on them.
# It also defines the function cotan_export_c.
include(${CMAKE_CURRENT_LIST_DIR}/cotan-dependencies.cmake)
# Only cotan/gradcheck/generators.hpp needs it.
if(NOT TARGET rapidcheck)
  find_package(rapidcheck QUIET)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/cotan-exports.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/cotan-export-c.cmake)

if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/cotan-mpi-exports.cmake)
  if(NOT TARGET MPI::MPI_CXX)
    find_package(MPI QUIET COMPONENTS CXX)
  endif()
  # FindMPI makes the target even when it fails.
  if(TARGET MPI::MPI_CXX AND (MPI_CXX_FOUND OR NOT DEFINED MPI_CXX_FOUND))
    include(${CMAKE_CURRENT_LIST_DIR}/cotan-mpi-exports.cmake)
    set(cotan_mpi_FOUND TRUE)
  endif()
endif()
if(cotan_FIND_REQUIRED_mpi AND NOT cotan_mpi_FOUND)
  set(cotan_FOUND FALSE)
  set(cotan_NOT_FOUND_MESSAGE "cotan::mpi needs MPI, both where cotan is built and here")
endif()

if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/cotan-ipopt-exports.cmake)
  include(${CMAKE_CURRENT_LIST_DIR}/cotan-ipopt.cmake)
  if(TARGET cotan::ipopt_library)
    include(${CMAKE_CURRENT_LIST_DIR}/cotan-ipopt-exports.cmake)
    set(cotan_ipopt_FOUND TRUE)
  endif()
endif()
if(cotan_FIND_REQUIRED_ipopt AND NOT cotan_ipopt_FOUND)
  set(cotan_FOUND FALSE)
  set(cotan_NOT_FOUND_MESSAGE "cotan::ipopt needs Ipopt, both where cotan is built and here")
endif()
