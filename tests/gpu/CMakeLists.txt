find_package(Boost 1.74 REQUIRED COMPONENTS context)

function(cotan_gpu_test_target target)
  cotan_configure(${target})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PUBLIC cotan_internals)
endfunction()

function(cotan_gpu_test name label)
  add_test(NAME ${name} COMMAND ${ARGN} --gtest_brief=1)
  set(folder ${PROJECT_BINARY_DIR}/tests/gpu)
  if(label MATCHES "^gpu-(emulated|driver)$")
    # The emulator keeps every kernel in a subfolder, for all of these runs. cotan's own cache would
    # hold each again for every compiler, and is searched whole at each store, so it stays small.
    set(environment COTAN_CACHE_DIR=${folder}/emulator_cache COTAN_CACHE_MB=2)
  else()
    set(environment COTAN_CACHE_DIR=${folder}/code_cache)
  endif()
  set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77
    ENVIRONMENT "${environment}")
endfunction()

# Runs PROGRAM on each device that main.cpp offers. Threads go forwards behind a vendor's driver
# layer, where that is built, and backwards on the bare emulator.
function(cotan_gpu_runs prefix program)
  set(vendors CUDA HIP)
  set(warps warp32 warp64)
  set(earlier "")
  foreach(vendor warp IN ZIP_LISTS vendors warps)
    string(TOLOWER ${vendor} device)
    cotan_gpu_test(${prefix}_${device} gpu ${program} --device=${device})
    if(COTAN_WITH_${vendor})
      set(forwards ${device}-stand-in)
      cotan_gpu_test(${prefix}_${forwards} gpu-driver ${program} --device=${forwards} ${ARGN})
    else()
      set(forwards ${warp})
      cotan_gpu_test(${prefix}_${forwards} gpu-emulated ${program} --device=${forwards} ${ARGN})
    endif()
    cotan_gpu_test(${prefix}_${warp}-backwards gpu-emulated ${program} --device=${warp}-backwards ${ARGN})
    # The first run builds most kernels, and the later ones find them in the cache.
    set_tests_properties(${prefix}_${forwards} PROPERTIES DEPENDS "${earlier}")
    set_tests_properties(${prefix}_${warp}-backwards PROPERTIES DEPENDS ${prefix}_${forwards})
    set(earlier ${prefix}_${forwards})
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
