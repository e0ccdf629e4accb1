"""A field trial: its plots, lanes and readings, and their file formats."""
