find_package(GTest REQUIRED)

# The work is in the library; optimising the tests would only slow the build.
add_executable(test_headers support/headers.cpp)
cotan_configure(test_headers)
target_compile_options(test_headers PRIVATE -O0)
target_link_libraries(test_headers PRIVATE GTest::gtest_main)
cotan_precompile(test_headers <filesystem> <fstream> <gtest/gtest.h>)

# One program for each folder, which mirrors a folder of src/.
file(GLOB all_tests CONFIGURE_DEPENDS */*_test.cpp)
list(TRANSFORM all_tests REPLACE ".*/([^/]+)/[^/]+$" "\\1" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders distributed gpu)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  cotan_configure(${folder}_tests)
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_precompile_headers(${folder}_tests REUSE_FROM test_headers)
  target_include_directories(${folder}_tests PRIVATE ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${folder}_tests PRIVATE COTAN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${folder}_tests PRIVATE cotan::cotan $<TARGET_NAME_IF_EXISTS:cotan::gradcheck> GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT COTAN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/code_cache)
endforeach()

target_link_libraries(examples_tests PRIVATE heisenberg_model ising_model quantum_control_model)
target_link_libraries(examples_tests PRIVATE gaussian_process_model hidden_markov_model)
target_link_libraries(examples_tests PRIVATE variational_monte_carlo_model legacy_eigen_model)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
target_link_libraries(adapters_tests PRIVATE Eigen3::Eigen)
# Keeps Open MPI on this machine's shared memory and loopback, as any user and on any number of cores.
set(local_mpi
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_ess_singleton_isolated=1
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
  OMPI_MCA_osc=sm)
if(TARGET cotan::mpi)
  add_subdirectory(distributed)
endif()
if(COTAN_FUZZ)
  add_subdirectory(fuzz)
endif()
add_subdirectory(docs)
add_subdirectory(gpu)
add_subdirectory(install)
