"""The serial driver for FarmBot's stock firmware. It verifies every reply."""
