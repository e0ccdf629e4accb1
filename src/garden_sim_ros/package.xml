<?xml version="1.0"?>
<package format="3">
  <name>garden_sim_ros</name>
  <version>0.2.0</version>
  <description>Polygarden's garden model, Gymnasium environment, forecast, renderer and Gazebo world.</description>
  <maintainer email="maintainers@polygarden.invalid">Polygarden maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>garden_core</exec_depend>
  <exec_depend>garden_msgs</exec_depend>
  <exec_depend>garden_runtime</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>

  <!-- pip supplies newer releases of these, and the libraries that rosdep lacks: docs/ros.md. -->
  <exec_depend>python3-click</exec_depend>
  <exec_depend>python3-matplotlib</exec_depend>
  <exec_depend>python3-numba</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-ruamel.yaml</exec_depend>
  <exec_depend>python3-scipy</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
