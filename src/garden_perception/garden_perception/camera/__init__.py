"""Image capture, quality checks and rectification to a top view of the bed."""
