"""Soil probe drivers, calibration and validation."""
