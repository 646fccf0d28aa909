# Every C++ block of the docs is compiled and run. CONTRIBUTING.md gives the rules.
file(GLOB top_pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md)
file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md ${PROJECT_SOURCE_DIR}/examples/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS extract.py ${top_pages} ${pages})
execute_process(
  COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/extract.py
    ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR} ${top_pages} ${pages}
  OUTPUT_VARIABLE programs COMMAND_ERROR_IS_FATAL ANY)

add_custom_target(docs_tests)
function(add_docs_test name source)
  add_executable(${name} ${source})
  add_dependencies(docs_tests ${name})
  cotan_configure(${name})
  # A snippet may name a result only to show it.
  target_compile_options(${name} PRIVATE -O0 -Wno-unused-variable -Wno-unused-but-set-variable)
  target_link_libraries(${name} PRIVATE cotan::cotan cotan::gradcheck GTest::gtest_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
  set(environment ${local_mpi} RC_PARAMS=seed=1 COTAN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/../code_cache)
  set_tests_properties(${name} PROPERTIES LABELS docs ENVIRONMENT "${environment}")
endfunction()

add_docs_test(docs_fragments ${CMAKE_CURRENT_BINARY_DIR}/fragments.cpp Eigen3::Eigen)
target_include_directories(docs_fragments PRIVATE ..)

foreach(program IN LISTS programs)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${program}.cpp)
  file(STRINGS ${source} includes_mpi REGEX "#include <cotan/mpi.hpp>")
  file(STRINGS ${source} includes_ipopt REGEX "#include <cotan/constrained.hpp>")
  set(needed cotan::cotan)
  if(includes_mpi)
    set(needed cotan::mpi)
  elseif(includes_ipopt)
    set(needed cotan::ipopt)
  endif()
  if(TARGET ${needed})
    add_docs_test(${program} ${source} ${needed} Eigen3::Eigen)
  else()
    add_test(NAME ${program} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${needed} was not built")
    set_tests_properties(${program} PROPERTIES LABELS docs SKIP_REGULAR_EXPRESSION "skipped")
  endif()
endforeach()
