# Read by find_package(cotan). Defines cotan::cotan and cotan::gradcheck.
include(${CMAKE_CURRENT_LIST_DIR}/cotan-dependencies.cmake)
# Only cotan/gradcheck/generators.hpp needs it.
if(NOT TARGET rapidcheck)
  find_package(rapidcheck QUIET)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/cotan-exports.cmake)
