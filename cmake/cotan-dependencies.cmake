# The libraries that cotan links. The installed package reads this file too.
find_package(Threads REQUIRED)
find_package(hwy REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(COTAN_XXHASH REQUIRED QUIET IMPORTED_TARGET libxxhash)
pkg_check_modules(COTAN_ZIP REQUIRED QUIET IMPORTED_TARGET libzip>=1.6)
pkg_check_modules(COTAN_OPENBLAS REQUIRED QUIET IMPORTED_TARGET openblas)
# libcsv has no package file.
find_library(COTAN_CSV_LIBRARY csv REQUIRED)
if(NOT TARGET cotan::csv_library)
  add_library(cotan::csv_library UNKNOWN IMPORTED)
  set_target_properties(cotan::csv_library PROPERTIES IMPORTED_LOCATION ${COTAN_CSV_LIBRARY})
endif()
