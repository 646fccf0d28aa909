# A library of its own, so that the tests can link it.
add_library(legacy_eigen_model STATIC springs.cpp)
cotan_configure(legacy_eigen_model)
target_compile_options(legacy_eigen_model PRIVATE $<$<CONFIG:Release>:-O1>)  # Eigen is slow to compile
target_include_directories(legacy_eigen_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(legacy_eigen_model PUBLIC cotan::gradcheck PRIVATE Eigen3::Eigen)

add_executable(legacy_eigen main.cpp)
cotan_configure(legacy_eigen)
target_link_libraries(legacy_eigen PRIVATE legacy_eigen_model)
