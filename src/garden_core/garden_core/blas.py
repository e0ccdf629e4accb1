"""Limits BLAS to one thread. On small matrices its threads only busy-wait and take up cores."""

# SciPy brings a BLAS of its own, and only those already loaded can be limited.
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_limits

limit_blas_threads = threadpool_limits.wrap(limits=1, user_api="blas")
