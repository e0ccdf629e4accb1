"""ROS 2 nodes and their adapters. Only this subpackage imports ROS."""
