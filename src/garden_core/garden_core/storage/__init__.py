"""Run directories and their SQLite journals."""
