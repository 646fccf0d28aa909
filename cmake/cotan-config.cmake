# Read by find_package(cotan). Defines cotan::cotan, cotan::gradcheck, and cotan::mpi if that was
# built and MPI is found. COMPONENTS mpi insists on it.
include(${CMAKE_CURRENT_LIST_DIR}/cotan-dependencies.cmake)
# Only cotan/gradcheck/generators.hpp needs it.
if(NOT TARGET rapidcheck)
  find_package(rapidcheck QUIET)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/cotan-exports.cmake)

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
