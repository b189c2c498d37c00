# The target `keel_manual` makes the man page and bash's completion from the tables of options.

add_custom_target(keel_manual ALL)
# That takes a program which runs during the build.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  return()
endif()

add_executable(write_manual ${manual})
target_link_libraries(write_manual PRIVATE keel_internal)

function(add_manual_file kind name)
  set(file ${CMAKE_BINARY_DIR}/${name})
  configure_file(src/manual/${name}.in ${file}.in @ONLY)
  add_custom_command(
    OUTPUT ${file}
    COMMAND write_manual ${kind} ${file}.in ${file}
    DEPENDS write_manual ${file}.in
    VERBATIM)
  target_sources(keel_manual PRIVATE ${file})
endfunction()

add_manual_file(man keel.1)
add_manual_file(bash keel.bash)
