file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB field_sources CONFIGURE_DEPENDS fields/*.cpp)
add_executable(cotan_models ${sources} ${field_sources})
cotan_configure(cotan_models)
# The work is in the library.
target_compile_options(cotan_models PRIVATE -O1)
set_source_files_properties(${field_sources} PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(cotan_models PRIVATE cotan::cotan PkgConfig::COTAN_OPENBLAS)

if(COTAN_WITH_ADOLC)
  add_executable(adolc_models rivals/adolc.cpp)
  cotan_configure(adolc_models)
  target_link_libraries(adolc_models PRIVATE PkgConfig::COTAN_ADOLC_PC)
endif()
