"""Route following, steering and a simulated base."""
