# Adds a static library that, like a shared one, exposes only symbols of default visibility.
#
# Internal names have no prefix, so in a plain archive they would clash with the host program's.
# The objects are therefore linked into one, whose hidden symbols can then be made local.
function(add_sealed_archive name objects)
  set(sealed ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(
    OUTPUT ${sealed}
    COMMAND ${CMAKE_LINKER} -r -o ${sealed} $<TARGET_OBJECTS:${objects}>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${sealed}
    DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
    COMMENT "Sealing ${name}.o"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${name} STATIC ${sealed})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
endfunction()
