# A library of its own, so that the tests can link it.
add_library(hidden_markov_model STATIC decode.cpp)
cotan_configure(hidden_markov_model)
target_include_directories(hidden_markov_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(hidden_markov_model PUBLIC cotan::cotan)

add_executable(hidden_markov main.cpp)
cotan_configure(hidden_markov)
target_link_libraries(hidden_markov PRIVATE hidden_markov_model)
