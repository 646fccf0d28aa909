find_package(rapidcheck REQUIRED)

# Static in every build, because Debian's RapidCheck cannot be linked into a shared library.
add_library(cotan_gradcheck STATIC
  blame.cpp differences.cpp generators.cpp gradcheck.cpp modes.cpp numbers.cpp observer.cpp)
add_library(cotan::gradcheck ALIAS cotan_gradcheck)
set_target_properties(cotan_gradcheck PROPERTIES EXPORT_NAME gradcheck)
cotan_configure(cotan_gradcheck)
target_include_directories(cotan_gradcheck PRIVATE ${PROJECT_SOURCE_DIR}/src)
# The work is in the library's kernels, so little optimisation is needed here.
target_compile_options(cotan_gradcheck PRIVATE $<$<CONFIG:Release>:-O1>)
# Only generators.hpp needs RapidCheck, so an installed cotan can be used without it.
target_link_libraries(cotan_gradcheck PUBLIC cotan::cotan $<TARGET_NAME_IF_EXISTS:rapidcheck>)
