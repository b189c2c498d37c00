# What a wheel holds beside the Python files, or else what `cmake --install` copies.

include(GNUInstallDirs)

if(TARGET write_manual)
  if(SKBUILD)
    set(base ${SKBUILD_DATA_DIR}/)
  endif()
  install(FILES ${CMAKE_BINARY_DIR}/keel.1 DESTINATION ${base}${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${CMAKE_BINARY_DIR}/keel.bash RENAME keel
          DESTINATION ${base}${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

if(SKBUILD)
  # A wheel cannot hold the links of a versioned library.
  set_property(TARGET keel_shared PROPERTY VERSION)
  set_property(TARGET keel_shared PROPERTY SOVERSION)
  install(TARGETS keel_shared LIBRARY DESTINATION keel)
  install(TARGETS keel RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

install(TARGETS keel)
install(TARGETS keel_shared EXPORT keelTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/keel TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)

# The CMake package and the pkg-config file find the rest from where they lie, so `--prefix` may
# differ from the prefix that was configured.
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/keel)
set_target_properties(keel_shared PROPERTIES EXPORT_NAME keel)
install(EXPORT keelTargets NAMESPACE keel:: DESTINATION ${package})
include(CMakePackageConfigHelpers)
write_basic_package_version_file(keelConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/package/keelConfig.cmake ${CMAKE_BINARY_DIR}/keelConfigVersion.cmake
        DESTINATION ${package})

file(RELATIVE_PATH libraries_to_headers
     ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/package/keel.pc.in keel.pc @ONLY)
install(FILES ${CMAKE_BINARY_DIR}/keel.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

include(cmake/deb.cmake)
