<?xml version="1.0"?>
<package format="3">
  <name>garden_season</name>
  <version>0.2.0</version>
  <description>Polygarden's day scheduler, plant edits, results and notifications.</description>
  <maintainer email="maintainers@polygarden.invalid">Polygarden maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>garden_core</exec_depend>
  <exec_depend>garden_gantry</exec_depend>
  <exec_depend>garden_msgs</exec_depend>
  <exec_depend>garden_perception</exec_depend>
  <exec_depend>garden_policy</exec_depend>
  <exec_depend>garden_runtime</exec_depend>
  <exec_depend>garden_sim_ros</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>

  <!-- pip supplies newer releases of these, and the libraries that rosdep lacks: docs/ros.md. -->
  <exec_depend>python3-click</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
