find_package(GTest REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# The work is in the library; optimising the tests would only slow the build.
add_executable(test_headers support/headers.cpp)
cotan_configure(test_headers)
target_compile_options(test_headers PRIVATE -O0)
target_link_libraries(test_headers PRIVATE GTest::gtest_main)
cotan_precompile(test_headers <filesystem> <fstream> <gtest/gtest.h>)

# For programs that reach inside. A shared library hides that, so they take its objects instead.
add_library(cotan_internals INTERFACE)
target_include_directories(cotan_internals INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cotan_internals INTERFACE cotan::cotan)
if(BUILD_SHARED_LIBS)
  target_link_libraries(cotan_internals INTERFACE $<TARGET_OBJECTS:cotan> ${cotan_links})
  target_link_options(cotan_internals INTERFACE LINKER:--as-needed)
endif()

# One program for each folder, which mirrors a folder of src/ or tries the whole in one respect.
file(GLOB all_tests CONFIGURE_DEPENDS */*_test.cpp)
list(TRANSFORM all_tests REPLACE ".*/([^/]+)/[^/]+$" "\\1" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders distributed gpu)
if(NOT TARGET cotan::ipopt)
  list(REMOVE_ITEM folders constrained)
endif()
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  cotan_configure(${folder}_tests)
  target_compile_options(${folder}_tests PRIVATE -O0)
  if(NOT folder STREQUAL concurrency)  # OpenMP's flag would not match
    target_precompile_headers(${folder}_tests REUSE_FROM test_headers)
  endif()
  target_include_directories(${folder}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${folder}_tests PRIVATE COTAN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${folder}_tests PRIVATE cotan::gradcheck GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT COTAN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/code_cache)
endforeach()
foreach(folder ad allocation compile core devices export gradcheck io optim registry sparse)
  target_link_libraries(${folder}_tests PRIVATE cotan_internals)
endforeach()

# The compilers that build exported code.
find_program(COTAN_GCC gcc REQUIRED)
find_program(COTAN_CLANG NAMES clang-19 clang)
find_program(COTAN_ARM_GCC arm-none-eabi-gcc)
foreach(folder export registry)
  target_compile_definitions(${folder}_tests PRIVATE
    COTAN_GCC="${COTAN_GCC}" COTAN_CLANG="${COTAN_CLANG}" COTAN_ARM_GCC="${COTAN_ARM_GCC}")
endforeach()

add_test(NAME predictive_control COMMAND predictive_control)

# What CI runs under the sanitizers.
set(quick ad concurrency core io lifetime)
set_tests_properties(${quick} PROPERTIES LABELS quick)
set_tests_properties(endurance PROPERTIES LABELS endurance)
list(TRANSFORM quick APPEND _tests)
add_custom_target(quick_tests DEPENDS ${quick})

# A few files of a folder that would take too long to build and run there as a whole.
function(add_quick_slice folder filter)
  list(TRANSFORM ARGN PREPEND ${folder}/ OUTPUT_VARIABLE sources)
  add_executable(${folder}_slice ${sources})
  cotan_configure(${folder}_slice)
  target_compile_options(${folder}_slice PRIVATE -O0)
  target_precompile_headers(${folder}_slice REUSE_FROM test_headers)
  target_include_directories(${folder}_slice PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${folder}_slice PRIVATE cotan_internals GTest::gtest_main)
  add_dependencies(quick_tests ${folder}_slice)
  if(CMAKE_CXX_FLAGS MATCHES "sanitize")
    add_test(NAME ${folder}_slice COMMAND ${folder}_slice --gtest_brief=1 --gtest_filter=${filter})
    set_tests_properties(${folder}_slice PROPERTIES LABELS quick ENVIRONMENT COTAN_RANDOM_PROGRAMS=2)
  else()
    set_target_properties(${folder}_slice PROPERTIES EXCLUDE_FROM_ALL TRUE)
  endif()
endfunction()
add_quick_slice(compile "*SmallTensorsInTheInterpreter:*OnThreads" random_programs_test.cpp support.cpp)
add_quick_slice(devices "*AnyLayout*:*AnyAxis:Order.*:Fft.*-*Pairwise*" arrays_test.cpp fft_test.cpp
  support.cpp)
add_quick_slice(ops "*" structure_test.cpp)

target_link_options(allocation_tests PRIVATE
  LINKER:--wrap=_ZN5cotan6detail13pool_allocateEm,--wrap=_ZN5cotan6detail12pool_releaseEPvm)
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")  # its operator new would clash with the test's
  target_compile_definitions(allocation_tests PRIVATE COTAN_FAILS_ONLY_THE_POOL)
endif()
target_link_options(compile_tests PRIVATE LINKER:--wrap=read,--wrap=close,--wrap=rename)
add_dependencies(compile_tests cotan_doctor)
set_property(SOURCE compile/diagnosis_test.cpp PROPERTY COMPILE_DEFINITIONS COTAN_DOCTOR="$<TARGET_FILE:cotan_doctor>")
target_sources(lifetime_tests PRIVATE concurrency/workload.cpp)
find_package(OpenMP QUIET COMPONENTS CXX)
target_link_libraries(concurrency_tests PRIVATE $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
target_link_libraries(devices_tests PRIVATE PkgConfig::COTAN_OPENBLAS)
target_link_libraries(examples_tests PRIVATE heisenberg_model ising_model quantum_control_model)
target_link_libraries(examples_tests PRIVATE gaussian_process_model hidden_markov_model pose_graph_model)
target_link_libraries(examples_tests PRIVATE variational_monte_carlo_model legacy_eigen_model eight_schools_model)
target_link_libraries(examples_tests PRIVATE drug_dosing_model)
target_link_libraries(adapters_tests PRIVATE Eigen3::Eigen)
target_link_libraries(stats_tests PRIVATE Boost::headers)
target_link_libraries(real_tests PRIVATE Eigen3::Eigen Boost::headers)
if(TARGET cotan::ipopt)
  target_link_libraries(constrained_tests PRIVATE goddard_rocket_model)
endif()
# Keeps Open MPI on this machine's shared memory and loopback, as any user and on any number of cores.
set(local_mpi
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_ess_singleton_isolated=1
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
  OMPI_MCA_osc=sm
  LSAN_OPTIONS=detect_leaks=0)  # Open MPI leaks, from plugins that it has unloaded by then
if(TARGET cotan::mpi)
  add_subdirectory(distributed)
endif()
if(COTAN_FUZZ)
  add_subdirectory(fuzz)
endif()
add_subdirectory(api)
add_subdirectory(docs)
add_subdirectory(gpu)
add_subdirectory(install)
