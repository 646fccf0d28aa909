# The settings of every target in this project. None of them reaches a user's own targets.
function(cotan_configure target)
  # A parent's own unity build would join files whose local names clash.
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(COTAN_UNITY)
    # Deferred, since the target may be given more sources.
    cmake_language(EVAL CODE "cmake_language(DEFER CALL cotan_group_sources ${target})")
  endif()
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${COTAN_WARNINGS_AS_ERRORS}>:-Werror>)
  # Clang 19 warns of a call inside libstdc++ 12's own std::stable_sort.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
endfunction()

set(cotan_links Threads::Threads hwy::hwy PkgConfig::COTAN_OPENBLAS
  PkgConfig::COTAN_XXHASH PkgConfig::COTAN_ZIP PkgConfig::COTAN_MPFR ${CMAKE_DL_LIBS})
# Also holds where a parent project has chosen no build type.
set(cotan_optimised $<OR:$<CONFIG:Release>,$<STREQUAL:$<CONFIG>,>>)

# cotan_library(TARGET NAME LEVEL): the settings of an installed library, which users call
# cotan::NAME. LEVEL is its optimisation.
function(cotan_library target name level)
  cotan_configure(${target})
  add_library(cotan::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  # A parent's -ffast-math would remove every test for NaN.
  target_compile_options(${target} PRIVATE -fno-fast-math $<${cotan_optimised}:${level}>)
  target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/cotan-exports.map)
endfunction()

# Reading the standard headers takes half the time of a usual file.
function(cotan_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <atomic> <complex> <functional> <map> <memory> <mutex> <optional> <set>
    <span> <sstream> <string> <vector> ${ARGN})
  # Without it, ccache could never reuse what Clang builds from the header.
  target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()
