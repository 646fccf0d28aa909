find_package(GTest REQUIRED)

# One program for each folder, which mirrors a folder of src/.
file(GLOB all_tests CONFIGURE_DEPENDS */*_test.cpp)
list(TRANSFORM all_tests REPLACE ".*/([^/]+)/[^/]+$" "\\1" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  cotan_configure(${folder}_tests)
  # The work is in the library; optimising the tests would only slow the build.
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_include_directories(${folder}_tests PRIVATE ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${folder}_tests PRIVATE COTAN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${folder}_tests PRIVATE cotan::cotan $<TARGET_NAME_IF_EXISTS:cotan::gradcheck> GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT COTAN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/code_cache)
endforeach()

target_link_libraries(examples_tests PRIVATE gaussian_process_model hidden_markov_model)
add_subdirectory(install)
