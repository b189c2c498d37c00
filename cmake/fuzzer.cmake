# keel_fuzzer: the libFuzzer targets of tests/fuzz, in one program. Only clang builds it.

file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*.c)
if(NOT CMAKE_C_COMPILER_ID STREQUAL "Clang")
  # Never built, but the linter reads only what has a compile command.
  add_library(keel_fuzzer OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
  target_include_directories(keel_fuzzer PRIVATE include src tests)
  return()
endif()

add_executable(keel_fuzzer EXCLUDE_FROM_ALL ${fuzz_sources})
target_include_directories(keel_fuzzer PRIVATE tests)
target_link_libraries(keel_fuzzer PRIVATE keel_internal)
target_link_options(keel_fuzzer PRIVATE -fsanitize=fuzzer,address,undefined
                    LINKER:--wrap=path_kind_of,--wrap=file_open,--wrap=file_peek,--wrap=folder_list)

if(KEEL_SANITIZE MATCHES fuzzer)
  # With these checks the vector kernels would take minutes to compile, and they parse nothing.
  file(GLOB kernels src/device/cpu/isa_*.c)
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=all -O0)
  # The arena asks for this macro, which clang does not define.
  target_compile_definitions(keel_objects PRIVATE __SANITIZE_ADDRESS__)
  return()
endif()

# A plain build gets checked copies of the parsers alone, which the linker takes before the
# library's own. That costs a fraction of a whole build. With no tracing of comparisons, which sees
# addresses, a seed decides the whole run.
file(GLOB parsers CONFIGURE_DEPENDS
     src/base/arena.c src/base/field*.c src/base/setting*.c src/base/text*.c
     src/image/channels_field.c src/image/codec_*.c src/image/exif.c src/image/file.c
     src/formats/safetensors_read.c src/formats/timm_config.c src/formats/paddle/messages.c
     src/formats/paddle/model.c src/formats/paddle/program_decode.c src/formats/paddle/tensor.c
     src/data/table/cells.c src/data/table/columns.c src/data/table/guess.c src/data/idx/idx.c
     src/data/loading/labels.c src/data/table/libsvm.c src/data/table/rows.c src/data/idx/scan.c
     src/data/table/scan.c src/data/schema.c src/data/stream.c src/data/table/table.c
     src/data/photo/list.c src/data/annotation/coco.c src/data/annotation/json_walk.c
     src/data/annotation/truths.c src/data/annotation/voc.c src/data/annotation/xml_text.c
     src/data/annotation/yolo.c src/models/layers.c src/train/loop/checkpoint.c
     src/train/recipe/recipe.c src/train/recipe/fields.c src/train/weights/state_file.c
     src/train/weights/weights_file.c src/train/paddle/predictor.c)
add_library(checked_parsers OBJECT EXCLUDE_FROM_ALL ${parsers})
add_dependencies(checked_parsers keel_messages)
target_link_libraries(checked_parsers PRIVATE keel_internal)
target_include_directories(checked_parsers SYSTEM PRIVATE ${CMAKE_BINARY_DIR}/messages)
target_compile_definitions(checked_parsers PRIVATE __SANITIZE_ADDRESS__)
target_compile_options(checked_parsers PRIVATE -O0 -g1 -fsanitize=address,undefined
                       -fno-sanitize-recover=all -fsanitize-coverage=inline-8bit-counters,pc-table)
target_link_libraries(keel_fuzzer PRIVATE checked_parsers)
