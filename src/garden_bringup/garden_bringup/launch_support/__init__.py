"""Support for the launch files. Only this subpackage imports `launch` and `launch_ros`."""
