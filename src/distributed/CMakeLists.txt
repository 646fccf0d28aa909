# A library of its own, so that a program that does not use MPI does not link it.
add_library(cotan_mpi agreement.cpp collective.cpp messages.cpp)
add_library(cotan::mpi ALIAS cotan_mpi)
set_target_properties(cotan_mpi PROPERTIES EXPORT_NAME mpi)
cotan_configure(cotan_mpi)
target_include_directories(cotan_mpi PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(cotan_mpi PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(cotan_mpi PUBLIC cotan::cotan MPI::MPI_CXX)
