# cotan_export_c(TARGET FUNCTIONS NAME... SOURCES FILE...)
# cotan_export_c(TARGET FUNCTIONS NAME... GENERATOR PROGRAM)
#
# Makes TARGET, a static library of exported functions that links only libm. The build runs a
# generator with a folder as its argument, and that saves NAME.h and NAME.c there for each name.
# SOURCES are those of the generator, which becomes the target TARGET_generator. A cross build
# cannot run such a program, so it gives GENERATOR: a target or the path of one built for the host.
function(cotan_export_c target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "GENERATOR" "FUNCTIONS;SOURCES")
  if(given_UNPARSED_ARGUMENTS OR NOT given_FUNCTIONS OR (given_SOURCES AND given_GENERATOR)
      OR NOT (given_SOURCES OR given_GENERATOR))
    message(FATAL_ERROR "cotan_export_c takes a target, FUNCTIONS, and either SOURCES or GENERATOR")
  endif()
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "cotan_export_c builds C: add it to the languages, as in project(NAME C CXX)")
  endif()
  if(given_SOURCES)
    set(given_GENERATOR ${target}_generator)
    add_executable(${given_GENERATOR} ${given_SOURCES})
    target_link_libraries(${given_GENERATOR} PRIVATE cotan::cotan)
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_exported)
  set(files "")
  foreach(name IN LISTS given_FUNCTIONS)
    list(APPEND files ${folder}/${name}.h ${folder}/${name}.c)
  endforeach()
  add_custom_command(OUTPUT ${files} COMMAND ${given_GENERATOR} ${folder} DEPENDS ${given_GENERATOR}
    COMMENT "Exporting ${target} as C" VERBATIM)

  add_library(${target} STATIC ${files})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${folder}>)
  target_compile_features(${target} PRIVATE c_std_99)
  # The code tests for NaN, never reads errno, and calls fma itself where that rounding does no harm.
  target_compile_options(${target} PRIVATE "$<$<C_COMPILER_ID:GNU,Clang>:-fno-fast-math;-fno-math-errno;-ffp-contract=off>")
  target_link_libraries(${target} PUBLIC m)
endfunction()
