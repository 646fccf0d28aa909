# A library of its own, so that the tests can link it.
add_library(normalising_flow_model STATIC flow.cpp training.cpp)
cotan_configure(normalising_flow_model)
target_include_directories(normalising_flow_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(normalising_flow_model PUBLIC cotan::mpi)

add_executable(normalising_flow main.cpp)
cotan_configure(normalising_flow)
target_link_libraries(normalising_flow PRIVATE normalising_flow_model)
