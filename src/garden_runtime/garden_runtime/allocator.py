"""Configures glibc's allocator for a process whose threads take turns with large arrays."""

import ctypes

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
# Larger blocks go back to the system when they are freed. Smaller ones are reused.
MAX_HEAP_BLOCK_BYTES = 4 * 2**20
MAX_UNUSED_HEAP_BYTES = 32 * 2**20


def limit_retained_memory() -> None:
    """Share one heap. By default each thread keeps the memory that it has freed for itself."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_ARENA_MAX, 1)
    mallopt(M_MMAP_THRESHOLD, MAX_HEAP_BLOCK_BYTES)
    mallopt(M_TRIM_THRESHOLD, MAX_UNUSED_HEAP_BYTES)
