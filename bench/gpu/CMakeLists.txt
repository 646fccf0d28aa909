# tests/gpu/compile assembles their kernels.
add_library(gpu_bench_cases OBJECT cases.cpp)
cotan_configure(gpu_bench_cases)
target_link_libraries(gpu_bench_cases PRIVATE cotan_internals)

add_executable(cotan_gpu_bench main.cpp)
cotan_configure(cotan_gpu_bench)
target_link_libraries(cotan_gpu_bench PRIVATE gpu_bench_cases cotan_internals)
