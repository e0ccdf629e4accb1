"""Estimates each plant's state from photos and soil probes."""
