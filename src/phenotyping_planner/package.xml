<?xml version="1.0"?>
<package format="3">
  <name>phenotyping_planner</name>
  <version>0.2.0</version>
  <description>Routes a phenotyping rover through a field trial with a Gaussian process.</description>
  <maintainer email="maintainers@polygarden.invalid">Polygarden maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>garden_core</exec_depend>
  <exec_depend>garden_msgs</exec_depend>
  <exec_depend>garden_runtime</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>std_msgs</exec_depend>

  <!-- pip supplies newer releases of these, and the libraries that rosdep lacks: docs/ros.md. -->
  <exec_depend>python3-click</exec_depend>
  <exec_depend>python3-filelock</exec_depend>
  <exec_depend>python3-jinja2</exec_depend>
  <exec_depend>python3-matplotlib</exec_depend>
  <exec_depend>python3-numba</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-ruamel.yaml</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-sklearn</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
