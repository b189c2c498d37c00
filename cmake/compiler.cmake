# How every C file of the project is compiled.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Line numbers are enough for a backtrace or a profile, and full debug data is slow to compile.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")

# Equal bits need every fma written out, and no other.
add_compile_options(-ffp-contract=off -fno-math-errno)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wvla -Wformat=2
                    -Wstrict-prototypes -Wmissing-prototypes)
add_compile_definitions(_GNU_SOURCE KEEL_VERSION="${PROJECT_VERSION}")

if(KEEL_WERROR)
  add_compile_options(-Werror)
endif()

if(KEEL_SANITIZE)
  # With the checks, -O2 takes far longer to compile.
  set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(-fsanitize=${KEEL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${KEEL_SANITIZE})
endif()
