function(add_install_test way)
  add_test(NAME install_${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/try ${way} ${ARGN})
  set(environment ${local_mpi} CXX=${CMAKE_CXX_COMPILER} CXXFLAGS=${CMAKE_CXX_FLAGS}
    COTAN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/../code_cache)
  set_tests_properties(install_${way} PROPERTIES LABELS package SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endfunction()

add_install_test(moved ${PROJECT_BINARY_DIR}
  "-DCOMPONENTS=$<$<TARGET_EXISTS:cotan_mpi>:mpi> $<$<TARGET_EXISTS:cotan_ipopt>:ipopt>")
foreach(way archive deb pkg-config)
  add_install_test(${way} ${PROJECT_BINARY_DIR})
endforeach()
# To build as a subproject is to build the library again, which .ci/release does.
add_install_test(settings)

# Never built: it tells the linter where those files' headers are.
add_library(consumer_sources OBJECT EXCLUDE_FROM_ALL
  consumer/exports.cpp consumer/uses_cotan.cpp consumer/uses_gradcheck.cpp consumer/without_rapidcheck.cpp
  $<$<TARGET_EXISTS:cotan_mpi>:consumer/uses_mpi.cpp>
  $<$<TARGET_EXISTS:cotan_ipopt>:consumer/uses_ipopt.cpp>)
cotan_configure(consumer_sources)
target_link_libraries(consumer_sources PRIVATE cotan::gradcheck $<TARGET_NAME_IF_EXISTS:cotan::mpi>)
