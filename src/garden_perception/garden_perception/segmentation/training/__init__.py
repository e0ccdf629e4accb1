"""Trains the shipped segmentation network. Requires torch, and is not imported at run time."""
