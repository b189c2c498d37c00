# Stand-ins for the GPU drivers' libraries and for oneDNN. Each is built in doubles/NAME under the
# real one's file name, where any headers that it needs are installed; else its tests skip.

function(add_double name)
  file(GLOB double_sources CONFIGURE_DEPENDS tests/doubles/${name}/*.c)
  add_library(${name}_double SHARED ${double_sources})
  target_include_directories(${name}_double PRIVATE src tests)
  target_link_libraries(${name}_double PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
  # They are not under test, and one of them is an interpreter.
  target_compile_options(${name}_double PRIVATE -fno-sanitize=all)
  set_target_properties(${name}_double PROPERTIES OUTPUT_NAME ${ARGN} SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY doubles/${name})
endfunction()

find_path(CUDA_HEADERS nvrtc.h HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  add_double(cuda cuda)
  target_include_directories(cuda_double SYSTEM PRIVATE ${CUDA_HEADERS})
  file(GLOB cuda_tests CONFIGURE_DEPENDS tests/device/test_cuda_*.c)
  foreach(source ${cuda_tests})
    get_filename_component(name ${source} NAME_WE)
    target_include_directories(${name} SYSTEM PRIVATE ${CUDA_HEADERS})
    target_compile_definitions(${name} PRIVATE CUDA_DOUBLE="$<TARGET_SONAME_FILE:cuda_double>")
    add_dependencies(${name} cuda_double)
  endforeach()
endif()

find_path(OPENCL_HEADERS CL/cl.h)
find_library(REAL_OPENCL libOpenCL.so.1)
if(OPENCL_HEADERS AND REAL_OPENCL)
  add_double(opencl OpenCL)
  target_compile_definitions(opencl_double PRIVATE REAL_OPENCL="${REAL_OPENCL}")
  # The shim has the real library's name, so it must depend on that by its path. A linker records
  # what a library calls itself; hence this empty one, which calls itself by the path.
  file(CONFIGURE OUTPUT opencl_path.c CONTENT "typedef int nothing;\n")
  add_library(opencl_path SHARED ${CMAKE_BINARY_DIR}/opencl_path.c)
  set_target_properties(opencl_path PROPERTIES NO_SONAME ON LIBRARY_OUTPUT_DIRECTORY doubles)
  target_link_options(opencl_path PRIVATE LINKER:-soname,${REAL_OPENCL})
  target_link_options(opencl_double PRIVATE LINKER:--no-as-needed $<TARGET_FILE:opencl_path>)
  add_dependencies(opencl_double opencl_path)
endif()

add_double(onednn dnnl)
target_include_directories(onednn_double PRIVATE include)
set_target_properties(onednn_double PROPERTIES SOVERSION 3)

# Only release 3 has this header.
find_path(ONEDNN_HEADERS oneapi/dnnl/dnnl_common.h HINTS ENV CONDA_PREFIX PATH_SUFFIXES include)
if(ONEDNN_HEADERS)
  # After the system's, since a conda environment has other libraries' headers too.
  target_compile_options(test_onednn_declarations PRIVATE -idirafter ${ONEDNN_HEADERS})
  target_compile_definitions(test_onednn_declarations PRIVATE HAS_ONEDNN_HEADERS)
endif()
