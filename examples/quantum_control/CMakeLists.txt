# A library of its own, so that the tests can link it.
add_library(quantum_control_model STATIC pulses.cpp)
cotan_configure(quantum_control_model)
target_include_directories(quantum_control_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(quantum_control_model PUBLIC cotan::cotan)

add_executable(quantum_control main.cpp)
cotan_configure(quantum_control)
target_link_libraries(quantum_control PRIVATE quantum_control_model)
