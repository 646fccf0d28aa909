# A library of its own, so that the tests can link it.
add_library(gaussian_process_model STATIC calendar.cpp columns.cpp model.cpp periods.cpp plot.cpp series.cpp)
cotan_configure(gaussian_process_model)
target_include_directories(gaussian_process_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_compile_definitions(gaussian_process_model
  PUBLIC MAUNA_LOA_FILE="${CMAKE_CURRENT_SOURCE_DIR}/mauna_loa_co2.npy")
target_link_libraries(gaussian_process_model PUBLIC cotan::cotan)

add_executable(gaussian_process main.cpp)
cotan_configure(gaussian_process)
target_link_libraries(gaussian_process PRIVATE gaussian_process_model)
