# A library of its own, so that the tests can link it.
add_library(ising_model STATIC trg.cpp)
cotan_configure(ising_model)
target_include_directories(ising_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(ising_model PUBLIC cotan::cotan)

add_executable(ising main.cpp)
cotan_configure(ising)
target_link_libraries(ising PRIVATE ising_model)
