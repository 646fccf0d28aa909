find_path(COTAN_FAST_FLOAT_HEADERS fast_float/fast_float.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/src/(constrained|distributed)/[^/]+$")
if(COTAN_DEMO_ONLY)
  list(FILTER sources EXCLUDE REGEX "/src/(export|ops/interpolation|solvers/ode|stats|transforms/real)/[^/]+$")
endif()
include(${PROJECT_SOURCE_DIR}/cmake/cotan-gpu.cmake)
add_library(cotan ${sources})
# Most files only steer small objects, where -O3 costs build time for nothing.
cotan_library(cotan cotan -O2)
cotan_use_gpu_headers(cotan)
target_include_directories(cotan
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(cotan SYSTEM PRIVATE ${COTAN_FAST_FLOAT_HEADERS})
cotan_precompile(cotan)
# Without contraction, a result does not depend on which instruction set computed it.
target_compile_options(cotan PRIVATE -fno-semantic-interposition -fno-math-errno -ffp-contract=off)
target_link_libraries(cotan PRIVATE ${cotan_links} $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:Boost::headers>)

if(COTAN_ONE_VECTOR_TARGET AND NOT CMAKE_CROSSCOMPILING)
  file(STRINGS /proc/cpuinfo features REGEX "^flags" LIMIT_COUNT 1)
  if(features MATCHES " avx512vl")
    target_compile_definitions(cotan PRIVATE COTAN_ONE_VECTOR_TARGET=HWY_AVX3)
  elseif(features MATCHES " avx2")
    target_compile_definitions(cotan PRIVATE COTAN_ONE_VECTOR_TARGET=HWY_AVX2)
  endif()
endif()

if(COTAN_DEMO_ONLY)
  # Without inlining, Highway's vectors are a hundred times slower.
  set_source_files_properties(devices/cpu/matrix/large.cpp devices/cpu/vector/dispatch.cpp
    devices/cpu/vector/functions/install.cpp devices/cpu/vector/gemm.cpp
    PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
endif()

# The allocation tests have the linker wrap the pool, which it cannot do for calls within one file.
set_source_files_properties(core/pool.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The rest is for an optimised build. In another, it would only keep files out of a unity build.
if(NOT "${CMAKE_BUILD_TYPE}" MATCHES "^(Rel.*|)$")
  return()
endif()

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS core/*.cpp devices/cpu/*.cpp devices/host/*.cpp devices/multiprecision/*.cpp)
# These unroll their own loops.
list(FILTER kernels EXCLUDE REGEX "/devices/cpu/(fft|semiring|vector/(correlation|gemm|functions/install)|matrix/(batch|large|orthogonal))\\.cpp$")
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS $<${cotan_optimised}:-O3> SKIP_PRECOMPILE_HEADERS ON)
# Every eager op runs through these, and on small tensors their calls take most of its time.
set_source_files_properties(ad/dispatch.cpp ad/forward.cpp ad/sweep.cpp ad/tape.cpp compile/interpreter.cpp
  ops/einsum/contract.cpp ops/elementwise/arithmetic.cpp ops/elementwise/family.cpp ops/structure/view.cpp
  PROPERTIES COMPILE_OPTIONS $<${cotan_optimised}:-O3> SKIP_PRECOMPILE_HEADERS ON)
# Multiprecision loops only call out-of-line arithmetic, so optimising them gains little.
file(GLOB calling CONFIGURE_DEPENDS devices/multiprecision/*solver.cpp devices/multiprecision/kernels.cpp
  devices/multiprecision/fft.cpp devices/multiprecision/schur.cpp
  devices/multiprecision/special_partials.cpp)
set_source_files_properties(${calling} PROPERTIES COMPILE_OPTIONS $<${cotan_optimised}:-O1>)
# On x86, GCC orders instructions only after it has chosen registers, too late to interleave twins.
set_property(SOURCE devices/cpu/vector/functions/install.cpp APPEND PROPERTY COMPILE_OPTIONS
  "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
