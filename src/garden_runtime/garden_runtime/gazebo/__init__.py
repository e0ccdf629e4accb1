"""Runs Gazebo Harmonic and talks to it, for the bed's world and the field's."""
