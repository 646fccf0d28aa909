find_package(Boost 1.74 REQUIRED COMPONENTS context)

function(cotan_gpu_test_target target)
  cotan_configure(${target})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PUBLIC cotan_internals)
endfunction()

# The label gpu-full is for the runs that take minutes. Only `ctest -C Full` knows them.
function(cotan_gpu_test name label)
  set(folder ${PROJECT_BINARY_DIR}/tests/gpu)
  if(label STREQUAL gpu OR ARGV2 STREQUAL gpu_compile_tests)
    set(environment COTAN_CACHE_DIR=${folder}/code_cache)
  else()
    # The emulator keeps every kernel in a subfolder, for all of these runs. cotan's own cache would
    # hold each again for every compiler, and is searched whole at each store, so it stays small.
    set(environment COTAN_CACHE_DIR=${folder}/emulator_cache COTAN_CACHE_MB=2)
  endif()
  set(only "")
  if(label STREQUAL gpu-full)
    set(only CONFIGURATIONS Full)
    list(APPEND environment COTAN_GPU_FULL_SWEEP=1)
  elseif(NOT label STREQUAL gpu)
    list(APPEND environment COTAN_RANDOM_PROGRAMS=1)
  endif()
  add_test(NAME ${name} ${only} COMMAND ${ARGN} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS ${label} ENVIRONMENT "${environment}")
  # Only a run on hardware may be skipped.
  if(label STREQUAL gpu)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endfunction()

# Runs PROGRAM on each device that main.cpp offers. Threads go forwards behind a vendor's driver
# layer, where that is built, and backwards on the bare emulator. Most of the time goes into building
# fused kernels, so outside gpu-full only the first run has the tests that fuse whole programs.
function(cotan_gpu_runs prefix program)
  set(emulated warp32 warp64 warp32-backwards warp64-backwards)
  if(COTAN_WITH_CUDA)
    list(TRANSFORM emulated REPLACE "^warp32$" cuda-stand-in)
  endif()
  if(COTAN_WITH_HIP)
    list(TRANSFORM emulated REPLACE "^warp64$" hip-stand-in)
  endif()
  foreach(device cuda hip)
    cotan_gpu_test(${prefix}_${device} gpu ${program} --device=${device})
  endforeach()
  set(earlier "")
  set(filter "")
  foreach(device IN LISTS emulated)
    set(label gpu-emulated)
    if(device MATCHES stand-in)
      set(label gpu-driver)
    endif()
    set(name ${prefix}_${device})
    cotan_gpu_test(${name}_full gpu-full ${program} --device=${device})
    if(device STREQUAL warp64-backwards)
      break()  # the others have tried both that width and that order
    endif()
    cotan_gpu_test(${name} ${label} ${program} --device=${device} ${filter})
    # The first run builds most kernels, and the later ones find them in the cache.
    set_tests_properties(${name} ${name}_full PROPERTIES DEPENDS "${earlier}")
    set(earlier ${name})
    set(filter --gtest_filter=-*.RandomProgramsAgree:*.FusedProgramsMatchTheCpu)
  endforeach()
endfunction()

add_subdirectory(compile)
add_subdirectory(driver)
add_subdirectory(matrices)

file(GLOB sources CONFIGURE_DEPENDS emulator/*.cpp)
add_library(cotan_emulator STATIC ${sources})
cotan_gpu_test_target(cotan_emulator)
# Its fibers would garble the call stacks that ThreadSanitizer keeps.
set_source_files_properties(emulator/block.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
target_compile_definitions(cotan_emulator PRIVATE COTAN_CXX_COMPILER="${CMAKE_CXX_COMPILER}")
target_link_libraries(cotan_emulator PRIVATE Boost::context PkgConfig::COTAN_XXHASH ${CMAKE_DL_LIBS})

# One program for the emulator and for hardware: --device chooses (see main.cpp).
file(GLOB sources CONFIGURE_DEPENDS *.cpp ../registry/*_samples.cpp ../compile/support.cpp)
add_executable(gpu_tests ${sources})
cotan_gpu_test_target(gpu_tests)
# It uses the helpers of ../compile, whose `noise` is not that of the other files.
set_source_files_properties(fusion_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(gpu_tests PRIVATE -O0)
target_precompile_headers(gpu_tests REUSE_FROM test_headers)
target_link_libraries(gpu_tests PRIVATE cotan_stand_ins cotan::gradcheck GTest::gtest)
cotan_gpu_runs(gpu gpu_tests)
cotan_gpu_test(gpu_offsets gpu-emulated gpu_tests --device=hollow)
