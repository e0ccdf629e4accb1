"""Numba decorators for the model's kernels and for code that calls them."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from garden_core.compilation_log import COMPILATION_LOGGER
from garden_core.irrigation import fao56

# All of `model/`, because constants and dtypes from `model.state` are compiled into the kernels.
_SOURCE_PATHS = [*sorted(Path(__file__).parents[1].rglob("*.py")), Path(fao56.__file__)]
_SOURCES = b"".join(path.read_bytes() for path in _SOURCE_PATHS)
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:8]
# Kernels never allocate, so Numba's reference counting (NRT) is disabled.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


class _CompilationLogger(event.Listener):
    """Logs each function that Python has Numba compile. Loading from the cache logs nothing."""

    def __init__(self) -> None:
        self._depth = 0

    def on_start(self, compilation: Any) -> None:
        if self._depth == 0:
            name = compilation.data["dispatcher"].py_func.__name__
            logging.getLogger(COMPILATION_LOGGER).info("Compiling %s (first use only)", name)
        self._depth += 1

    def on_end(self, compilation: Any) -> None:
        self._depth -= 1


event.register("numba:compile", _CompilationLogger())


def jit_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and cache it on disk."""
    # Numba's cache ignores edits to callees in other files, but it does key on the name.
    function.__qualname__ += f"_{_VERSION}"
    return numba.njit(cache=True, **_OPTIONS)(function)


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def jit_reduction[F: Callable[..., Any]](function: F) -> F:
    """Like `jit_inline`, but floating-point sums may be reordered, so that loops vectorize."""
    fast_math = {"reassoc", "nsz", "nnan"}
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "fastmath": fast_math}
    return numba.njit(**options, **_OPTIONS)(function)
