"""The ROS 2 runtime that all nodes share: containers, process management, DDS set-up and QoS."""
