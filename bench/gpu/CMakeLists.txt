add_executable(cotan_gpu_bench main.cpp cases.cpp)
cotan_configure(cotan_gpu_bench)
target_link_libraries(cotan_gpu_bench PRIVATE cotan_internals)
