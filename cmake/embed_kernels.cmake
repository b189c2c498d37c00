# A GPU's driver compiles the kernels at run time, so the library carries their text. This file
# defines the build step, and is also the script that the step runs.

if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(embed_kernels output)
    set(root ${PROJECT_SOURCE_DIR}/src)
    file(GLOB files CONFIGURE_DEPENDS ${root}/kernels/*.h ${root}/kernels/gpu/*.h
         ${root}/kernels/lanes/scalar.h)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DROOT=${root} "-DFILES=${files}" -DOUTPUT=${output}
              -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      VERBATIM)
  endfunction()
  return()
endif()

set(text "#include \"device/gpu/source.h\"\n\nconst kernel_file kernel_files[] = {\n")
foreach(path ${FILES})
  file(RELATIVE_PATH name ${ROOT} ${path})
  # As numbers, since C promises no string of over 4,095 characters.
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND text "    {\"${name}\", (const char *)(const unsigned char[]){${bytes}0}},\n")
endforeach()
file(WRITE ${OUTPUT} "${text}    {NULL, NULL},\n};\n")
