"""The `garden` entry point, the node graph and launch support."""
