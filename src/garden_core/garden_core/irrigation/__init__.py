"""Irrigation scheduling by FAO-56's soil water balance, and the limits on every dose."""
