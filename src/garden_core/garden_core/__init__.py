"""The ROS-free base of every package: bed files, records, tables, metrics and storage."""
