"""Offline measurement of photo files, for `garden perceive`."""
