# The libraries that cotan links. The installed package reads this file too.
find_package(Threads REQUIRED)
find_package(hwy REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(COTAN_XXHASH REQUIRED QUIET IMPORTED_TARGET libxxhash)
pkg_check_modules(COTAN_ZIP REQUIRED QUIET IMPORTED_TARGET libzip>=1.6)
pkg_check_modules(COTAN_MPFR REQUIRED QUIET IMPORTED_TARGET mpfr>=4)
pkg_check_modules(COTAN_OPENBLAS REQUIRED QUIET IMPORTED_TARGET openblas)
