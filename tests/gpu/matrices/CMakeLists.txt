file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/stand_in[^/]*$")  # ../driver builds those
if(NOT COTAN_WITH_CUDA)
  list(FILTER sources EXCLUDE REGEX "/libraries[^/]*$")
endif()
add_executable(gpu_matrices_tests ${sources} ../main.cpp)
cotan_gpu_test_target(gpu_matrices_tests)
cotan_use_gpu_headers(${sources})
target_compile_options(gpu_matrices_tests PRIVATE -O0)
target_precompile_headers(gpu_matrices_tests REUSE_FROM test_headers)
target_link_libraries(gpu_matrices_tests PRIVATE cotan_stand_ins GTest::gtest)
set_target_properties(gpu_matrices_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/..)

cotan_gpu_runs(gpu_matrices gpu_matrices_tests)
