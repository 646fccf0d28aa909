find_package(rapidcheck REQUIRED)

# Static in every build, because Debian's RapidCheck cannot be linked into a shared library.
add_library(cotan_gradcheck STATIC
  blame.cpp comparison.cpp differences.cpp generators.cpp gradcheck.cpp modes.cpp numbers.cpp
  observer.cpp report.cpp rule_noise.cpp slope.cpp users_ops.cpp uses.cpp)
# The work is in the library's kernels, so little optimisation is needed here.
cotan_library(cotan_gradcheck gradcheck -O1)
# Only generators.hpp needs RapidCheck, so an installed cotan can be used without it.
set_source_files_properties(generators.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(cotan_gradcheck PUBLIC cotan::cotan $<TARGET_NAME_IF_EXISTS:rapidcheck>)
