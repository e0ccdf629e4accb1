# Lets a standard ROS 2 interface package build against ROS installed from wheels.
# Pass it as CMAKE_PROJECT_INCLUDE.

find_program(rosidl_program rosidl REQUIRED)
cmake_path(GET rosidl_program PARENT_PATH ros_bin)
cmake_path(GET ros_bin PARENT_PATH ros_prefix)
list(APPEND CMAKE_PREFIX_PATH "${ros_prefix}")
set(ENV{AMENT_PREFIX_PATH} "${ros_prefix}")

if(SKBUILD)
  # ament joins this to the install prefix, which is the wheel's data directory.
  file(RELATIVE_PATH PYTHON_INSTALL_DIR "${SKBUILD_DATA_DIR}" "${SKBUILD_PLATLIB_DIR}")
  set(PYTHON_INSTALL_DIR "${PYTHON_INSTALL_DIR}" CACHE INTERNAL "")
  set(Python3_EXECUTABLE "${Python_EXECUTABLE}")
endif()

# The wheels' targets name include directories of the machine that built them.
function(clear_missing_includes)
  get_directory_property(imported IMPORTED_TARGETS)
  list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
  foreach(target IN LISTS imported)
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
  endforeach()
endfunction()
cmake_language(DEFER CALL clear_missing_includes)
