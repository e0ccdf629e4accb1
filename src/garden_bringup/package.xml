<?xml version="1.0"?>
<package format="3">
  <name>garden_bringup</name>
  <version>0.2.0</version>
  <description>Polygarden's node graph, launch files, configuration and command.</description>
  <maintainer email="maintainers@polygarden.invalid">Polygarden maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>garden_bags</exec_depend>
  <exec_depend>garden_core</exec_depend>
  <exec_depend>garden_dashboard</exec_depend>
  <exec_depend>garden_design</exec_depend>
  <exec_depend>garden_gantry</exec_depend>
  <exec_depend>garden_perception</exec_depend>
  <exec_depend>garden_policy</exec_depend>
  <exec_depend>garden_runtime</exec_depend>
  <exec_depend>garden_season</exec_depend>
  <exec_depend>garden_sim_ros</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>phenotyping_planner</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>

  <!-- pip supplies newer releases of these, and the libraries that rosdep lacks: docs/ros.md. -->
  <exec_depend>python3-click</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
