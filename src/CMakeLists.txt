find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(Boost 1.74 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/src/distributed/[^/]+$")
include(${PROJECT_SOURCE_DIR}/cmake/cotan-gpu.cmake)
add_library(cotan ${sources})
add_library(cotan::cotan ALIAS cotan)
cotan_configure(cotan)
cotan_use_gpu_headers(${gpu_sources})
target_include_directories(cotan
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
cotan_precompile(cotan)
# Without contraction, a result does not depend on which instruction set computed it.
target_compile_options(cotan PRIVATE -fno-semantic-interposition -fno-math-errno -ffp-contract=off)
target_link_libraries(cotan PRIVATE
  Threads::Threads hwy::hwy PkgConfig::COTAN_SLEEF PkgConfig::COTAN_OPENBLAS
  PkgConfig::COTAN_XXHASH PkgConfig::COTAN_ZIP ${CMAKE_DL_LIBS}
  $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:Boost::headers>)

# Most files only steer small objects, where -O3 costs build time for nothing.
target_compile_options(cotan PRIVATE $<$<CONFIG:Release>:-O2>)
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS core/*.cpp devices/cpu/*.cpp devices/host/*.cpp devices/multiprecision/*.cpp)
# These unroll their own loops.
list(FILTER kernels EXCLUDE REGEX "/devices/cpu/(semiring|vector/gemm|matrix/(batch|large|orthogonal))\\.cpp$")
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3> SKIP_PRECOMPILE_HEADERS ON)
# Multiprecision loops only call out-of-line arithmetic, so optimising them gains little.
file(GLOB calling CONFIGURE_DEPENDS devices/multiprecision/*solver.cpp devices/multiprecision/kernels.cpp)
set_source_files_properties(${calling} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
