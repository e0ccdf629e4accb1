"""Tracks each plant's size and soil moisture over time."""
