find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cotan_bench ${sources})
cotan_configure(cotan_bench)
target_compile_definitions(cotan_bench PRIVATE
  COTAN_SOURCE_DIR="${PROJECT_SOURCE_DIR}" COTAN_CXX_COMPILER="${CMAKE_CXX_COMPILER}")
target_link_libraries(cotan_bench PRIVATE cotan::cotan benchmark::benchmark_main)
add_subdirectory(models)
add_subdirectory(export)
add_subdirectory(gpu)
add_subdirectory(gradbench)
add_subdirectory(sparse)
add_subdirectory(odes)
