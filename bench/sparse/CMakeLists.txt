add_executable(cotan_sparse_bench main.cpp adolc.cpp)
cotan_configure(cotan_sparse_bench)
# The work is in the libraries.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(cotan_sparse_bench PRIVATE cotan::cotan PkgConfig::COTAN_ADOLC_PC ${COTAN_COLPACK})
