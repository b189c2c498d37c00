# A user's project, built beside a copy of examples/spirals.c.
cmake_minimum_required(VERSION 3.18)
project(spirals C)
find_package(keel 0.1 REQUIRED)
add_executable(spirals spirals.c)
target_link_libraries(spirals PRIVATE keel::keel m)
