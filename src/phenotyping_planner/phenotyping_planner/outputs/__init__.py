"""A survey's output tables, images and report."""
