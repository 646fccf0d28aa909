# A library of its own, so that the tests can link it.
add_library(variational_monte_carlo_model STATIC fermions.cpp)
cotan_configure(variational_monte_carlo_model)
target_include_directories(variational_monte_carlo_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(variational_monte_carlo_model PUBLIC cotan::cotan)

add_executable(variational_monte_carlo main.cpp)
cotan_configure(variational_monte_carlo)
target_link_libraries(variational_monte_carlo PRIVATE variational_monte_carlo_model)
