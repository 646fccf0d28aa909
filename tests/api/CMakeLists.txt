add_test(NAME api_mistakes COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/refuse.py
  ${CMAKE_CXX_COMPILER} ${PROJECT_SOURCE_DIR}/include)
set_tests_properties(api_mistakes PROPERTIES LABELS package ENVIRONMENT LC_ALL=C)

if(BUILD_SHARED_LIBS)
  add_test(NAME api_exports COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/exports.py
    ${CMAKE_NM} ${PROJECT_SOURCE_DIR} $<TARGET_FILE:cotan>)
  set_tests_properties(api_exports PROPERTIES LABELS quick)
endif()
