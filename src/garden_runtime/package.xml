<?xml version="1.0"?>
<package format="3">
  <name>garden_runtime</name>
  <version>0.2.0</version>
  <description>Node containers, process management, DDS set-up and the Gazebo client that Polygarden's nodes share.</description>
  <maintainer email="maintainers@polygarden.invalid">Polygarden maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>garden_core</exec_depend>
  <exec_depend>garden_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rmw_fastrtps_cpp</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>

  <!-- pip supplies newer releases of these, and the libraries that rosdep lacks: docs/ros.md. -->
  <exec_depend>python3-filelock</exec_depend>
  <exec_depend>python3-jinja2</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-psutil</exec_depend>
  <exec_depend>python3-ruamel.yaml</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
