<?xml version="1.0"?>
<package format="3">
  <name>garden_dashboard</name>
  <version>0.2.0</version>
  <description>Polygarden's web dashboard, reports and RViz markers.</description>
  <maintainer email="maintainers@polygarden.invalid">Polygarden maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>garden_core</exec_depend>
  <exec_depend>garden_design</exec_depend>
  <exec_depend>garden_gantry</exec_depend>
  <exec_depend>garden_msgs</exec_depend>
  <exec_depend>garden_runtime</exec_depend>
  <exec_depend>garden_season</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>phenotyping_planner</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- pip supplies newer releases of these, and the libraries that rosdep lacks: docs/ros.md. -->
  <exec_depend>python3-click</exec_depend>
  <exec_depend>python3-fastapi</exec_depend>
  <exec_depend>python3-jinja2</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-uvicorn</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
