"""The Numba kernels of the daily step."""
