add_executable(cotan_scalars_bench main.cpp adolc.cpp)
cotan_configure(cotan_scalars_bench)
# Each operation is a call of a library, so more would only slow the build.
target_compile_options(cotan_scalars_bench PRIVATE -O1)
target_link_libraries(cotan_scalars_bench PRIVATE
  cotan::cotan PkgConfig::COTAN_ADOLC_PC Eigen3::Eigen Boost::headers)
