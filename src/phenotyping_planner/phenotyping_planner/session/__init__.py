"""A live survey: its run directory, store, coordinator and node graph."""
