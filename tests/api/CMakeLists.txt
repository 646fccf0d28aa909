add_test(NAME api_mistakes COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/refuse.py
  ${CMAKE_CXX_COMPILER} ${PROJECT_SOURCE_DIR}/include)
set_tests_properties(api_mistakes PROPERTIES LABELS package ENVIRONMENT LC_ALL=C)

set(shared cotan)
if(NOT BUILD_SHARED_LIBS)
  set(shared cotan_as_shared)
  add_library(${shared} SHARED $<TARGET_OBJECTS:cotan>)
  set_target_properties(${shared} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_options(${shared} PRIVATE $<TARGET_PROPERTY:cotan,LINK_OPTIONS>)
  add_dependencies(${shared} cotan)
endif()
add_dependencies(quick_tests ${shared})
add_test(NAME api_exports COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/exports.py
  ${CMAKE_NM} ${PROJECT_SOURCE_DIR} $<TARGET_FILE:${shared}> "$<TARGET_OBJECTS:cotan>")
set_tests_properties(api_exports PROPERTIES LABELS quick)
