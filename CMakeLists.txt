cmake_minimum_required(VERSION 3.25)
project(cotan VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Automatic differentiation over tensors")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  option(BUILD_TESTING "Build the tests and benchmarks" ON)
endif()
option(COTAN_WARNINGS_AS_ERRORS "Compile with -Werror" OFF)

include(GNUInstallDirs)
include(cmake/cotan-dependencies.cmake)
include(cmake/cotan-targets.cmake)

add_subdirectory(src)
add_subdirectory(gradcheck)
include(cmake/cotan-install.cmake)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
