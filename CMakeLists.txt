cmake_minimum_required(VERSION 3.19)
project(keel VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "neural-network training engine with the same bits on every device")

option(KEEL_WERROR "Treat warnings as errors" OFF)
set(KEEL_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

include(cmake/compiler.cmake)
include(cmake/embed_kernels.cmake)
include(cmake/protobuf.cmake)
include(cmake/sealed_archive.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
# zlib comes after libpng, for a static link.
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
                  yaml-0.1 jansson libxxhash libjpeg libpng libwebp expat libutf8proc zlib
                  libprotobuf-c)

# The public headers, and the libraries that Keel stands on.
add_library(keel_interface INTERFACE)
target_include_directories(keel_interface INTERFACE include)
target_link_libraries(keel_interface INTERFACE PkgConfig::LIBRARIES Threads::Threads m
                      ${CMAKE_DL_LIBS})

# The library is compiled once, and linked three ways.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
file(GLOB front CONFIGURE_DEPENDS src/cli/*.c)
file(GLOB manual CONFIGURE_DEPENDS src/manual/*.c)
list(REMOVE_ITEM sources ${front} ${manual})
embed_kernels(${CMAKE_BINARY_DIR}/kernel_files.c)
add_library(keel_objects OBJECT ${sources} ${CMAKE_BINARY_DIR}/kernel_files.c)
target_include_directories(keel_objects PRIVATE src)
target_link_libraries(keel_objects PRIVATE keel_interface)
add_protobuf_messages(keel_objects)

# Only these files may use instructions that a CPU can lack; they are chosen at run time.
# Haswell, the one CPU with AVX2 and no prefetchw, takes that for a no-op.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_property(SOURCE src/device/cpu/isa_avx2.c PROPERTY COMPILE_OPTIONS -mavx2 -mfma -mprfchw)
  set_property(SOURCE src/device/cpu/isa_avx512.c
               PROPERTY COMPILE_OPTIONS -mavx512f -mavx512dq -mfma -mprfchw)
endif()

add_library(keel_shared SHARED $<TARGET_OBJECTS:keel_objects>)
add_sealed_archive(keel_static keel_objects)
set_target_properties(keel_shared keel_static PROPERTIES OUTPUT_NAME keel)
target_link_libraries(keel_static PUBLIC keel_interface)
# Its users need none of Keel's own dependencies.
target_link_libraries(keel_shared PRIVATE keel_interface)
target_include_directories(keel_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Raise this when a public struct changes its size.
set_target_properties(keel_shared PROPERTIES SOVERSION 0 VERSION ${PROJECT_VERSION})

# For tests, measurements and the man page, which reach behind the public API.
add_library(keel_internal STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:keel_objects>)
target_include_directories(keel_internal PUBLIC src)
target_link_libraries(keel_internal PUBLIC keel_interface)

add_executable(keel ${front})
target_link_libraries(keel PRIVATE keel_static)

include(cmake/manual.cmake)
include(cmake/install.cmake)

# Everything but the tests.
add_custom_target(product DEPENDS keel keel_shared keel_static keel_manual)

include(cmake/fuzzer.cmake)

add_executable(fma_ceiling EXCLUDE_FROM_ALL bench/fma_ceiling.c)
target_link_libraries(fma_ceiling PRIVATE keel_internal)
add_executable(bench_predict EXCLUDE_FROM_ALL bench/predict.c)
target_link_libraries(bench_predict PRIVATE keel_internal)

enable_testing()

file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE keel_shared m)
  add_dependencies(product ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS example)
endforeach()

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
  file(GLOB_RECURSE support CONFIGURE_DEPENDS tests/support/*.c)
  add_library(test_support STATIC ${support})
  target_include_directories(test_support PUBLIC tests)
  target_link_libraries(test_support PUBLIC keel_internal PkgConfig::CMOCKA)
  # Each of many programs links the whole library, and this linker is a third faster.
  include(CheckLinkerFlag)
  check_linker_flag(C -fuse-ld=gold HAS_GOLD)
  target_link_options(test_support INTERFACE $<$<BOOL:${HAS_GOLD}>:-fuse-ld=gold>)

  file(GLOB_RECURSE tests CONFIGURE_DEPENDS tests/test_*.c)
  foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()

  target_compile_definitions(test_store_files
                             PRIVATE KEPT_STORES="${PROJECT_SOURCE_DIR}/tests/train/data")

  # It replaces malloc() and more, which no other test must get.
  target_sources(test_failing_calls PRIVATE tests/failure/saboteur.c)
  if(KEEL_SANITIZE)
    set_property(SOURCE tests/failure/saboteur.c
                 PROPERTY COMPILE_OPTIONS -fno-sanitize=all -DIN_SANITIZED_BUILD)
  endif()

  # Programs through which the Python tests reach behind the public API.
  add_executable(picture_tool tests/image/picture_tool.c)
  add_executable(picture_memory tests/image/picture_memory.c)
  add_executable(model_probe tests/models/probe.c)
  add_executable(box_probe tests/boxes/probe.c)
  foreach(name picture_tool picture_memory model_probe box_probe)
    target_link_libraries(${name} PRIVATE keel_internal)
  endforeach()
  include(cmake/doubles.cmake)
endif()
