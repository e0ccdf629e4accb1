<?xml version="1.0"?>
<package format="3">
  <name>garden_gantry</name>
  <version>0.2.0</version>
  <description>Drives a FarmBot gantry over serial, within its limits, and emulates its firmware.</description>
  <maintainer email="maintainers@polygarden.invalid">Polygarden maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>garden_core</exec_depend>
  <exec_depend>garden_msgs</exec_depend>
  <exec_depend>garden_runtime</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>

  <!-- pip supplies newer releases of these, and the libraries that rosdep lacks: docs/ros.md. -->
  <exec_depend>python3-click</exec_depend>
  <exec_depend>python3-filelock</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-serial</exec_depend>
  <exec_depend>python3-tabulate</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
