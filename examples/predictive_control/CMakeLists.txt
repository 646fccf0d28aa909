cotan_export_c(cart_pole FUNCTIONS plan advance SOURCES generate.cpp)
add_executable(predictive_control main.c)
target_link_libraries(predictive_control PRIVATE cart_pole)
cotan_configure(cart_pole_generator)
