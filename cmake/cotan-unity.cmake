# Unity builds. Most of a small file's time goes into headers and into templates that its neighbours
# instantiate too, so compiling the files of a folder as one takes a fraction of the time.
#
# Two files cannot be joined if both give the same name to something of their own. So that nobody has
# to keep such names apart, the groups are chosen here: a file joins the first group of its folder in
# which none of its names is taken. The groups are renewed whenever CMake runs.
#
# A file stays alone if it defines a macro, or has SKIP_UNITY_BUILD_INCLUSION or flags of its own.
# One clash is not foreseen: a file's own type that has the name of one in a neighbour's header. The
# compiler calls that name ambiguous, and the cure is to rename the file's type. The same goes for a
# function.

# The names that TEXT declares outside classes and functions. clang-format starts those declarations,
# and no others, in the first column.
function(cotan_declared_names result text)
  string(REGEX REPLACE "\n(\\[\\[[a-z_]+\\]\\]|alignas\\([^)]*\\)) " "\n" text "${text}")
  string(REGEX REPLACE ", (k[A-Z][A-Za-z0-9]* =)" "\n\\1" text "${text}")  # a line of several constants
  string(REGEX MATCHALL "\n[A-Za-z][^\n({;=[]*" heads "${text}")
  list(FILTER heads EXCLUDE REGEX "^\n(namespace|using namespace|template|static_assert|[A-Z_]+$)")
  list(TRANSFORM heads REPLACE " final.*| : .*| +$" "")
  list(TRANSFORM heads REPLACE ".*[\n *&]" "")
  list(FILTER heads INCLUDE REGEX "^[A-Za-z0-9_]+$")
  set(${result} ${heads} PARENT_SCOPE)
endfunction()

function(cotan_group_sources target)
  set(most_files 32)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "[.]cpp$")
  list(LENGTH sources count)
  if(count LESS 2)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC would take the included files for headers.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    # Another target of this folder may have placed it.
    get_source_file_property(group ${source} UNITY_GROUP)
    if(group OR NOT EXISTS ${source})
      continue()
    endif()
    file(READ ${source} text)
    if(text MATCHES "\n#define ")
      continue()
    endif()
    cotan_declared_names(names "${text}")
    string(REGEX MATCHALL "\nusing [A-Za-z]+ = [A-Za-z:]+::[A-Za-z]+" aliases "${text}")
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE folder)
    string(REGEX MATCH "^[./]*[a-z_]+/" folder "${folder}")
    foreach(number RANGE 1 ${count})
      string(MAKE_C_IDENTIFIER ${target}_${folder}${number} group)
      # An alias may be repeated.
      set(new_names ${names})
      foreach(alias IN LISTS aliases)
        if(alias IN_LIST aliases_of_${group} AND alias MATCHES "using ([A-Za-z]+)")
          list(REMOVE_ITEM new_names ${CMAKE_MATCH_1})
        endif()
      endforeach()
      list(JOIN new_names "|" any_name)
      list(LENGTH files_of_${group} size)
      if(size LESS most_files AND NOT (new_names AND ";${names_of_${group}};" MATCHES ";(${any_name});"))
        break()
      endif()
    endforeach()
    list(APPEND files_of_${group} ${source})
    list(APPEND names_of_${group} ${names})
    list(APPEND aliases_of_${group} ${aliases})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
