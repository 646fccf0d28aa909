# A library of its own, so that the tests can link it.
add_library(heisenberg_model STATIC ipeps.cpp)
cotan_configure(heisenberg_model)
target_include_directories(heisenberg_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(heisenberg_model PUBLIC cotan::cotan)

add_executable(heisenberg main.cpp)
cotan_configure(heisenberg)
target_link_libraries(heisenberg PRIVATE heisenberg_model)
