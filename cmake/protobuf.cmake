# Compiles each src/**/NAME.proto into `target`, whose sources then include "NAME.pb-c.h". The
# target `keel_messages` makes only the generated files, which the linter needs.
function(add_protobuf_messages target)
  # The generator runs on the building machine, even in a cross build.
  find_program(PROTOC_C protoc-c REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  set(folder ${CMAKE_BINARY_DIR}/messages)
  file(MAKE_DIRECTORY ${folder})
  file(GLOB_RECURSE protos CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.proto)
  foreach(proto ${protos})
    get_filename_component(name ${proto} NAME_WE)
    get_filename_component(home ${proto} DIRECTORY)
    add_custom_command(
      OUTPUT ${folder}/${name}.pb-c.c ${folder}/${name}.pb-c.h
      COMMAND ${PROTOC_C} --proto_path=${home} --c_out=${folder} ${proto}
      DEPENDS ${proto}
      VERBATIM)
    list(APPEND generated ${folder}/${name}.pb-c.c)
  endforeach()
  add_custom_target(keel_messages DEPENDS ${generated})
  add_dependencies(${target} keel_messages)
  target_sources(${target} PRIVATE ${generated})
  # Generated code is not held to our warnings, and has assertions, while the library never aborts.
  set_property(SOURCE ${generated} PROPERTY COMPILE_OPTIONS -w -DNDEBUG)
  target_include_directories(${target} SYSTEM PRIVATE ${folder})
endfunction()
