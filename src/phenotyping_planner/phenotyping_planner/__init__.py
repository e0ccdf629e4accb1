"""Gaussian-process maps of a field trial, and rover route planning to collect their data."""
