cmake_minimum_required(VERSION 3.25)
project(consumer CXX)
find_package(cotan 0.1 REQUIRED)

add_executable(uses_cotan uses_cotan.cpp)
target_link_libraries(uses_cotan PRIVATE cotan::cotan)

add_executable(uses_gradcheck uses_gradcheck.cpp)
target_link_libraries(uses_gradcheck PRIVATE cotan::gradcheck)

if(WITH_MPI)
  find_package(cotan 0.1 REQUIRED COMPONENTS mpi)
  add_executable(uses_mpi uses_mpi.cpp)
  target_link_libraries(uses_mpi PRIVATE cotan::mpi)
endif()
