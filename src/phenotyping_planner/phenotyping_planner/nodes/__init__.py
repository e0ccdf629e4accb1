"""ROS 2 nodes. They convert messages and call the package's ROS-free modules."""
