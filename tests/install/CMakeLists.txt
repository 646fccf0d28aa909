add_test(NAME install COMMAND ${CMAKE_COMMAND}
  -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
  -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch -DGENERATOR=${CMAKE_GENERATOR}
  -DCOMPILER=${CMAKE_CXX_COMPILER} -DFLAGS=${CMAKE_CXX_FLAGS}
  -DMPI=$<TARGET_EXISTS:cotan_mpi>
  -P ${CMAKE_CURRENT_SOURCE_DIR}/relocate.cmake)
set_tests_properties(install PROPERTIES ENVIRONMENT "${local_mpi}")

# Never built: it tells the linter where that file's headers are.
if(TARGET cotan::mpi)
  add_library(uses_mpi OBJECT EXCLUDE_FROM_ALL consumer/uses_mpi.cpp)
  cotan_configure(uses_mpi)
  target_link_libraries(uses_mpi PRIVATE cotan::mpi)
endif()
