add_executable(cotan_doctor doctor.cpp)
cotan_configure(cotan_doctor)
target_link_libraries(cotan_doctor PRIVATE cotan::cotan)

if(BUILD_SHARED_LIBS)
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  # The copy that is installed is the built file, so that file finds the library in both places.
  set_target_properties(cotan_doctor PROPERTIES BUILD_RPATH $ORIGIN/${to_libraries} BUILD_RPATH_USE_ORIGIN ON)
endif()
install(PROGRAMS $<TARGET_FILE:cotan_doctor> TYPE BIN RENAME cotan-doctor)
