"""Bed creation, import, validation, and layout and succession search."""
