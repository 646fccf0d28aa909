# `cpack` in the build folder makes an archive, which unpacks anywhere, and a Debian package.
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_VENDOR "The cotan project")
set(CPACK_PACKAGE_CONTACT "The cotan project")
set(CPACK_PACKAGE_DESCRIPTION "Forward and reverse mode to any order for C++20, through linear algebra.")
set(CPACK_PACKAGE_FILE_NAME cotan-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "/build[^/]*/")

set(CPACK_DEBIAN_PACKAGE_NAME libcotan-dev)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
# What cotan-dependencies.cmake looks for.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "pkg-config, libhwy-dev, libopenblas-dev, libxxhash-dev, libzip-dev, libmpfr-dev")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, librapidcheck-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "libopenmpi-dev, coinor-libipopt-dev, libeigen3-dev, libdlpack-dev, libgtest-dev")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ${BUILD_SHARED_LIBS})
include(CPack)
