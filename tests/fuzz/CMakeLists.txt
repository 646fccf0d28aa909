if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR BUILD_SHARED_LIBS)
  message(FATAL_ERROR "COTAN_FUZZ needs Clang, for libFuzzer, and a static library")
endif()

# Only these sources are instrumented. The linker takes them before their twins in the library.
set(parsers
  core/pool.cpp io/keys.cpp io/mp_record.cpp io/npy.cpp io/npy_header.cpp io/npz.cpp
  io/csv/columns.cpp io/csv/grid.cpp io/csv/layout.cpp io/csv/names.cpp io/csv/sheet.cpp io/csv/values.cpp
  ops/einsum/network.cpp ops/einsum/subscripts.cpp)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_library(fuzzed_parsers OBJECT ${parsers})
cotan_configure(fuzzed_parsers)
target_include_directories(fuzzed_parsers PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_compile_options(fuzzed_parsers PUBLIC
  -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
target_link_options(fuzzed_parsers PUBLIC -fsanitize=fuzzer,address,undefined)
target_link_libraries(fuzzed_parsers PUBLIC cotan::cotan PkgConfig::COTAN_ZIP)
target_include_directories(fuzzed_parsers SYSTEM PRIVATE ${COTAN_FAST_FLOAT_HEADERS})

foreach(format csv einsum npy npz)
  add_executable(${format}_fuzzer ${format}_fuzzer.cpp)
  cotan_configure(${format}_fuzzer)
  target_link_libraries(${format}_fuzzer PRIVATE fuzzed_parsers)
endforeach()
