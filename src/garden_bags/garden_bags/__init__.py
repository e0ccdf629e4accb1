"""Records runs as rosbag2, replays bags through the current nodes and compares the results."""
