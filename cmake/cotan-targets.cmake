# The settings of every target in this project. None of them reaches a user's own targets.
function(cotan_configure target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${COTAN_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()

# Reading the standard headers takes half the time of a usual file.
function(cotan_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <atomic> <complex> <functional> <map> <memory> <mutex> <optional> <set>
    <span> <sstream> <string> <vector> ${ARGN})
endfunction()
