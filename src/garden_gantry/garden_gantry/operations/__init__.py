"""Gantry operations, one module each, behind the `Operation` protocol of `base`."""
