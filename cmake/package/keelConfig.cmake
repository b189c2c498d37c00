# find_package(keel) gives the target keel::keel.

# Where /lib is a link to /usr/lib, this file may be found through it, and there is no /include.
get_filename_component(_keel_folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${_keel_folder}/keelTargets.cmake")
unset(_keel_folder)
