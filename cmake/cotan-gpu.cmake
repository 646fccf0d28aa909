# The GPU back ends need only their toolkits' headers here. The libraries are loaded on first use,
# so nothing of this reaches the installed package. It takes the sources of a back end that is not
# built out of `sources`.
option(COTAN_CUDA "Build the CUDA back end if a toolkit, 12.8 or newer, is found" ON)
option(COTAN_HIP "Build the HIP back end if its headers are found" ON)

# cotan_find_toolkit(NAME HEADER ROOT...) sets COTAN_WITH_NAME.
function(cotan_find_toolkit name header)
  find_path(COTAN_${name}_INCLUDE_DIR ${header} HINTS ${ARGN} PATH_SUFFIXES include)
  set(found OFF)
  if(COTAN_${name} AND COTAN_${name}_INCLUDE_DIR)
    set(found ON)
  endif()
  if(found AND name STREQUAL CUDA)
    # Older ones may lack cusolverDnXgeev.
    file(STRINGS ${COTAN_CUDA_INCLUDE_DIR}/cuda.h old REGEX "^#define CUDA_VERSION +(120[0-7]|1[01][0-9][0-9]|[0-9][0-9][0-9])[0-9]$")
    if(old)
      set(found OFF)
    endif()
  endif()
  set(COTAN_WITH_${name} ${found} CACHE INTERNAL "")
  message(STATUS "cotan's ${name} back end: ${found}")
endfunction()
cotan_find_toolkit(CUDA nvrtc.h ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda)
cotan_find_toolkit(HIP hip/hiprtc.h ENV ROCM_PATH /opt/rocm)

if(NOT COTAN_WITH_CUDA)
  list(FILTER sources EXCLUDE REGEX "/devices/cuda/[^/]*$")
endif()
if(NOT COTAN_WITH_HIP)
  list(FILTER sources EXCLUDE REGEX "/devices/hip/[^/]*$")
endif()
file(GLOB_RECURSE gpu_sources CONFIGURE_DEPENDS devices/gpu/*.cpp devices/cuda/*.cpp devices/hip/*.cpp)

# The special functions are written once. The CPU compiles these files, and GPUs and exported
# code get them as text.
function(cotan_read_sources variable)
  set(all "")
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    string(APPEND all "${text}")
  endforeach()
  string(REGEX REPLACE " *//[^\n]*" "" all "${all}")
  set(${variable} "${all}" PARENT_SCOPE)
endfunction()
set(special devices/host/special)
cotan_read_sources(request_text ir/special_request.inc)
cotan_read_sources(scalar_text ${special}/doubles.inc ${special}/erfcx.inc)
cotan_read_sources(jet_text ${special}/jet.inc ${special}/log_gamma.inc ${special}/tails.inc
  ${special}/debye.inc ${special}/bessel.inc)
configure_file(devices/gpu/special_text.hpp.in generated/devices/gpu/special_text.hpp @ONLY)
set_property(SOURCE devices/gpu/functions.cpp export/special_functions.cpp APPEND PROPERTY
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

# Gives these sources the toolkits' headers, and the macros COTAN_WITH_CUDA and COTAN_WITH_HIP.
function(cotan_use_gpu_headers)
  foreach(name CUDA HIP)
    if(NOT COTAN_WITH_${name})
      continue()
    endif()
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_DEFINITIONS COTAN_WITH_${name})
    cmake_path(SET folder NORMALIZE ${COTAN_${name}_INCLUDE_DIR})
    if(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
      set_property(SOURCE ${ARGN} APPEND_STRING PROPERTY COMPILE_FLAGS " -isystem \"${folder}\"")
    endif()
  endforeach()
  if(COTAN_WITH_HIP)
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__)
  endif()
endfunction()
