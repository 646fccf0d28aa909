find_package(Boost 1.74 REQUIRED COMPONENTS context)

function(cotan_gpu_test_target target)
  cotan_configure(${target})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PUBLIC cotan_internals)
endfunction()

function(cotan_gpu_test name label)
  add_test(NAME ${name} COMMAND ${ARGN} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77
    ENVIRONMENT COTAN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/code_cache)
endfunction()

add_subdirectory(matrices)

file(GLOB sources CONFIGURE_DEPENDS emulator/*.cpp)
add_library(cotan_emulator STATIC ${sources})
cotan_gpu_test_target(cotan_emulator)
# Its fibers would garble the call stacks that ThreadSanitizer keeps.
set_source_files_properties(emulator/block.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
target_compile_definitions(cotan_emulator PRIVATE COTAN_CXX_COMPILER="${CMAKE_CXX_COMPILER}")
target_link_libraries(cotan_emulator PRIVATE Boost::context ${CMAKE_DL_LIBS})

# One program for the emulator and for hardware: --device chooses (see main.cpp).
file(GLOB sources CONFIGURE_DEPENDS *.cpp ../registry/*_samples.cpp ../compile/support.cpp)
add_executable(gpu_tests ${sources})
cotan_gpu_test_target(gpu_tests)
target_compile_options(gpu_tests PRIVATE -O0)
target_precompile_headers(gpu_tests REUSE_FROM test_headers)
target_link_libraries(gpu_tests PRIVATE cotan_emulator cotan::gradcheck GTest::gtest)

foreach(device cuda hip)
  cotan_gpu_test(gpu_${device} gpu gpu_tests --device=${device})
endforeach()
# The first builds the kernels, and the others find them in the cache.
cotan_gpu_test(gpu_warp32 gpu-emulated gpu_tests --device=warp32)
foreach(device warp64-backwards warp32-backwards warp64)
  cotan_gpu_test(gpu_${device} gpu-emulated gpu_tests --device=${device})
  set_tests_properties(gpu_${device} PROPERTIES DEPENDS gpu_warp32)
endforeach()

add_executable(gpu_compile_tests compile/compile_test.cpp)
cotan_gpu_test_target(gpu_compile_tests)
target_compile_options(gpu_compile_tests PRIVATE -O0)
target_link_libraries(gpu_compile_tests PRIVATE GTest::gtest)
foreach(target sm_80 sm_90 gfx90a)
  cotan_gpu_test(gpu_${target} gpu-compile gpu_compile_tests ${target})
endforeach()
