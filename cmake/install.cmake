# What a wheel holds beside the Python files, or else what `cmake --install` copies.

if(SKBUILD)
  # A wheel cannot hold the links of a versioned library.
  set_property(TARGET keel_shared PROPERTY VERSION)
  set_property(TARGET keel_shared PROPERTY SOVERSION)
  install(TARGETS keel_shared LIBRARY DESTINATION keel)
  install(TARGETS keel RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  include(GNUInstallDirs)
  install(TARGETS keel keel_shared)
  install(DIRECTORY include/keel TYPE INCLUDE)
endif()
