add_executable(cotan_export_bench cotan.cpp)
cotan_configure(cotan_export_bench)
# The models run only to be traced.
target_compile_options(cotan_export_bench PRIVATE -O0)
target_link_libraries(cotan_export_bench PRIVATE cotan::cotan)
