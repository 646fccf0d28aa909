add_executable(cotan_gpu_bench main.cpp)
cotan_configure(cotan_gpu_bench)
target_include_directories(cotan_gpu_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cotan_gpu_bench PRIVATE cotan::cotan)
